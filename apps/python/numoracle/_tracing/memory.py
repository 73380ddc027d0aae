"""Which buffer each tensor of a run lies in.

A tensor is known by its storage and its strides, and not as a Python object. Views therefore need
no steps, and a write through one of them is seen through all the others.
"""

from collections.abc import Callable

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from numoracle._native import TraceError
from numoracle._tracing.bits import are_alike
from numoracle._tracing.names import Names
from numoracle._tracing.tape import Leaf, LeafKind, View


def storage_of(tensor: torch.Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def span_of(view: View) -> int:
    """The count of elements from a view's first to its last."""
    if 0 in view.shape:
        return 0
    return 1 + sum((size - 1) * step for size, step in zip(view.shape, view.strides, strict=True))


def is_dense(view: View) -> bool:
    unit = 1
    for stride, size in sorted(zip(view.strides, view.shape, strict=True)):
        if size > 1 and stride != unit:
            return 0 in view.shape
        unit *= size
    return True


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def _view_of(tensor: torch.Tensor, buffer: int) -> View:
    shape, strides, offset = tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())
    if not tensor.dtype.is_complex:
        return View(buffer, tensor.dtype, shape, strides, offset)
    strides = (*(2 * stride for stride in strides), 1)
    real = tensor.dtype.to_real()
    return View(buffer, real, (*shape, 2), strides, 2 * offset, True, tensor.is_conj())


def _holds(outer: View, inner: View) -> bool:
    start, end = outer.offset, outer.offset + span_of(outer)
    return are_alike(inner.dtype, outer.dtype) and start <= inner.offset <= end - span_of(inner)


class Memory:
    def __init__(self, name_of: Callable[[torch.Tensor], str]) -> None:
        self.buffers: list[View] = []
        self.leaves: dict[int, Leaf] = {}
        self.values: dict[int, torch.Tensor] = {}  # What each leaf held at first.
        self.written: dict[int, torch.Tensor] = {}  # The leaves that the run overwrote.
        self.names = Names()
        self._name_of = name_of
        self._by_storage: dict[int, list[int]] = {}
        # These keep no data alive, but stop a new storage from taking an old one's address.
        self._storages: list[StorageWeakRef] = []

    def knows(self, tensor: torch.Tensor) -> bool:
        return storage_of(tensor) in self._by_storage

    def view(self, tensor: torch.Tensor) -> View:
        """The view of a tensor that is read. One that the run has not made becomes a leaf."""
        if tensor.layout != torch.strided or tensor.is_nested:
            raise TraceError(f"a tensor with the layout {tensor.layout} cannot be traced")
        buffers = self._by_storage.get(storage_of(tensor), [])
        for buffer in reversed(buffers):
            view = _view_of(tensor, buffer)
            is_leaf = buffer in self.leaves and buffer not in self.written
            if not is_leaf or view == self.buffers[buffer] or _holds(self.buffers[buffer], view):
                return view
        if buffers and self.leaves[buffers[0]].kind != "state":
            return self.add_leaf(tensor, self.leaves[buffers[0]].name + "_bits", "bits")
        return self.add_leaf(tensor, self._name_of(tensor), "state")

    def add(self, tensor: torch.Tensor) -> View:
        """Makes a buffer of an operator's result."""
        view = _view_of(tensor, len(self.buffers))
        layout = view._replace(is_conjugate=False) if view.is_conjugate else view
        if not (tensor.is_contiguous() or is_dense(view)):
            layout = layout._replace(shape=(span_of(view),), strides=(1,))
        self.buffers.append(layout)
        storage = tensor.untyped_storage()
        self._storages.append(StorageWeakRef(storage))
        self._by_storage.setdefault(storage._cdata, []).append(view.buffer)
        return view

    def add_leaf(self, tensor: torch.Tensor, name: str, kind: LeafKind) -> View:
        view = self.add(tensor)
        whole = self.buffers[view.buffer]
        value = as_real(tensor.conj() if view.is_conjugate else tensor)
        if whole.shape != view.shape:
            value = value.as_strided(whole.shape, whole.strides, whole.offset)
        self.leaves[view.buffer] = Leaf(self.names.new(name), view.buffer, kind)
        self.values[view.buffer] = value
        return view

    def before_write(self, view: View) -> None:
        buffer = view.buffer
        if buffer in self.leaves and buffer not in self.written and 0 not in view.shape:
            self.written[buffer] = self.values[buffer]
            self.values[buffer] = self.values[buffer].detach().clone()

    def restore_state(self) -> None:
        """Undoes the run's writes to tensors that are not its own, such as running statistics."""
        for buffer, tensor in reversed(self.written.items()):
            if self.leaves[buffer].kind == "state":
                with torch.inference_mode(tensor.is_inference()):
                    tensor.data.copy_(self.values[buffer])
