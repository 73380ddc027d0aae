"""Watches a function run, and lists the operators that eager PyTorch dispatches.

Each of them is kept as it was called, since decomposing one would invent roundings or hide them.
"""

import enum
import functools
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode

from numoracle._tracing import places
from numoracle._tracing.formats import HALVES
from numoracle._tracing.memory import Memory, storage_of
from numoracle._tracing.operators import RULES
from numoracle._tracing.places import Place
from numoracle._tracing.tape import Step, View

# The most numbers of a `torch.tensor([...])` that are written into the text, and not an input.
_MOST_LITERALS = 256
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "attention", "attention_backward"}
_TAKE_MASKS = {"index", "index_put", "_index_put_impl"}


class _Kind(enum.Enum):
    COMPUTES = enum.auto()
    VIEWS = enum.auto()
    COMPOSITE = enum.auto()  # Autograd would have split it, but for inference mode.
    PRIMITIVE = enum.auto()  # One of `torch._prims`, which decompositions call.
    FROZEN = enum.auto()  # The shape of its result, or a Python value, follows from data.


class _Operator(NamedTuple):
    name: str
    kind: _Kind
    parameters: tuple[str, ...]
    written: tuple[str, ...]


@functools.cache
def _describe(overload: Any) -> _Operator:
    schema, tags = overload._schema, overload.tags
    name = overload.overloadpacket.__name__
    if name.startswith("__"):  # `__ilshift__` is `__lshift__` in place.
        name = name.strip("_").removeprefix("i")
    name = name.removesuffix("_")
    if overload.namespace != "aten":
        name = f"{overload.namespace}::{name}"
    if overload.namespace == "prims":
        kind = _Kind.PRIMITIVE
    elif name not in RULES and overload.has_kernel_for_dispatch_key(
        torch._C.DispatchKey.CompositeImplicitAutograd
    ):
        kind = _Kind.COMPOSITE
    elif name not in RULES and (overload.is_view or torch.Tag.inplace_view in tags):
        kind = _Kind.VIEWS
    elif name not in RULES and {
        torch.Tag.dynamic_output_shape,
        torch.Tag.data_dependent_output,
    }.intersection(tags):
        kind = _Kind.FROZEN
    else:
        kind = _Kind.COMPUTES
    written = [a.name for a in schema.arguments if a.alias_info and a.alias_info.is_write]
    return _Operator(name, kind, tuple(a.name for a in schema.arguments), tuple(written))


def _may_use_tf32(name: str, first: Any) -> bool:
    if name in _PRODUCTS:
        return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")
    # This flag is on by default, so it says nothing of what is meant for tensors on the CPU.
    is_cudnns = name.startswith("convolution") and first.is_cuda
    return is_cudnns and bool(torch.backends.cudnn.conv.fp32_precision == "tf32")  # type: ignore


def _is_mask(index: torch.Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _tensors_in(value: Any) -> list[torch.Tensor]:
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if isinstance(item, torch.Tensor)]


def _run(overload: Any, args: Any, kwargs: Any) -> Any:
    """The CPU lacks some 16-bit operators that a GPU has. They are run in f32 and rounded."""
    try:
        return overload(*args, **kwargs)
    except NotImplementedError:
        halves = [x.dtype for x in _tensors_in(args) if x.dtype in HALVES]
        if not halves:
            raise

    def change(old: torch.dtype, new: torch.dtype, values: Any) -> Any:
        return _pytree.tree_map_only(
            torch.Tensor, lambda x: x.to(new) if x.dtype == old else x, values
        )

    result = overload(*change(halves[0], torch.float32, args), **kwargs)
    return change(torch.float32, halves[0], result)


class Recorder(TorchDispatchMode):
    def __init__(self, outer: FrameType, state_names: Mapping[int, str]) -> None:
        """`outer` is the frame that calls the function. `state_names` go by a tensor's `id`."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.memory = Memory(self._name_of)
        self.steps: list[Step] = []
        self.frames: dict[FrameType, None] | None = None  # If set, gathers the user's frames.
        self._outer = outer
        self._state_names = state_names
        self._paused = False
        self._forward_places: dict[int, Place] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Otherwise the first operator imports Dynamo, which takes seconds.

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self._paused = self._paused, True
        try:
            yield
        finally:
            self._paused = before

    def place(self) -> Place:
        """The running line. A gradient's is the line that computed the value."""
        frame = sys._getframe(1)
        if self.frames is not None:
            users = filter(places.is_users, places.frames_between(frame, self._outer))
            self.frames.update(dict.fromkeys(users))
        node = torch._C._current_autograd_node()
        if node is not None and (forward := self._forward_places.get(node._sequence_nr())):
            return forward._replace(backward=True)
        place = places.place_of(frame, self._outer)
        # Autograd has numbered the running operator's node already, if it has one.
        self._forward_places.setdefault(torch.autograd._get_sequence_nr() - 1, place)
        return place

    def record_whole(self, name: str, run: Callable[[], Any], *args: Any) -> Any:
        """Makes one step of whatever `run` dispatches. The rule `name` takes `args`."""
        with self.paused():
            operands = self._described(args)
            result = run()
            results = self._new_buffers(result)
        tf32 = _may_use_tf32(name, args[0])
        self.steps.append(Step(name, operands, (), results, self.place(), tf32=tf32))
        return result

    def record_reading(self, name: str, tensor: torch.Tensor) -> None:
        """Notes that Python has seen a tensor's values, so that what follows may depend on them."""
        with self.paused():
            self.steps.append(
                Step("frozen", (name, self.memory.view(tensor)), (), (), self.place())
            )

    def __torch_dispatch__(
        self, overload: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if self._paused:
            return overload(*args, **kwargs)
        operator = _describe(overload)
        if operator.kind is _Kind.VIEWS:
            self.memory.view(args[0])
            self._note_view()
            return overload(*args, **kwargs)
        if (rewritten := self._rewritten(overload, operator, args)) is not None:
            with self:
                return rewritten(*args, **kwargs)
        if operator.kind is _Kind.FROZEN:
            return self._freeze(overload, operator, args, kwargs)
        if operator.name == "lift_fresh":
            return self._lift(args[0])
        return self._record(overload, operator, args, kwargs)

    def _note_view(self) -> None:
        if self.frames is not None or torch.is_grad_enabled():
            self.place()

    def _rewritten(self, overload: Any, operator: _Operator, args: Any) -> Any:
        """A function that does an operator's work through others, if it is better seen so."""
        if operator.kind is _Kind.COMPOSITE:
            return functools.partial(
                overload._op_dk, torch._C.DispatchKey.CompositeImplicitAutograd
            )
        if operator.kind is _Kind.PRIMITIVE:
            return overload.impl_aten
        if operator.name == "masked_select":
            return lambda x, mask: torch.ops.aten.index(
                torch.broadcast_tensors(x, mask)[0], [torch.broadcast_tensors(x, mask)[1]]
            )
        if operator.name not in _TAKE_MASKS or not any(map(_is_mask, args[1])):
            return None
        # One value under one mask is a `where`, which serves any data.
        if operator.name != "index" and len(_tensors_in(args[1])) == 1 and args[2].numel() == 1:
            return None

        def by_positions(x: torch.Tensor, indices: Sequence[Any], *rest: Any, **named: Any) -> Any:
            parts = [i.nonzero().unbind(1) if _is_mask(i) else [i] for i in indices]
            return overload(x, [index for part in parts for index in part], *rest, **named)

        return by_positions

    def _record(self, overload: Any, operator: _Operator, args: Any, kwargs: Any) -> Any:
        name = operator.name
        operands = self._described(args)
        targets, overwritten = [], []
        if operator.written or "batch_norm" in name:
            given = {**dict(zip(operator.parameters, args, strict=False)), **kwargs}
            targets = [t for key in operator.written for t in _tensors_in(given.get(key))]
            # These operators update their running statistics, and most do not declare it.
            if "batch_norm" in name and "backward" not in name and given.get("training", True):
                statistics = _tensors_in([given.get("running_mean"), given.get("running_var")])
                overwritten = [self.memory.view(tensor) for tensor in statistics]
            for view in (*map(self.memory.view, targets), *overwritten):
                self.memory.before_write(view)
        named = tuple(
            (key, self._described(value))
            for key, value in kwargs.items()
            if key not in operator.written
        )
        resized = {storage_of(tensor) for tensor in targets if tensor.numel() == 0}
        result = overload(*args, **kwargs) if targets else _run(overload, args, kwargs)
        returned = targets if result is None else result
        tensors = _tensors_in(returned)
        if tensors and not targets and name not in RULES and all(map(self.memory.knows, tensors)):
            return result  # It is a view that does not declare itself, as `_unsafe_view` is.
        results = self._new_buffers(returned, {storage_of(t) for t in targets} - resized)
        tf32 = bool(args) and _may_use_tf32(name, args[0])
        place = self.place()
        self.steps.append(
            Step(name, operands, named, results, place, overload, tuple(overwritten), tf32)
        )
        return result

    def _freeze(self, overload: Any, operator: _Operator, args: Any, kwargs: Any) -> Any:
        operands = self._described(args)
        result = overload(*args, **kwargs)
        for tensor in _tensors_in(result):
            self.memory.add_leaf(tensor, "frozen_" + operator.name.strip("_"), "frozen")
        name = "item" if operator.name == "_local_scalar_dense" else operator.name
        self.steps.append(Step("frozen", (name, *operands), (), (), self.place()))
        return result

    def _lift(self, tensor: torch.Tensor) -> torch.Tensor:
        """Takes in a tensor made from Python's numbers or NumPy's."""
        if self.memory.knows(tensor):
            return tensor
        if tensor.numel() > _MOST_LITERALS or tensor.is_complex() or tensor.is_meta:
            self.memory.add_leaf(tensor, "table", "state")
        else:
            numbers = tuple(tensor.flatten().tolist())
            results = (self.memory.add(tensor),)
            self.steps.append(Step("lift_fresh", (numbers,), (), results, self.place()))
        return tensor

    def _new_buffers(self, result: Any, in_place: Any = ()) -> tuple[View | None, ...]:
        def view_of(item: Any) -> View | None:
            if not isinstance(item, torch.Tensor):
                return None
            return self.memory.view(item) if storage_of(item) in in_place else self.memory.add(item)

        return tuple(map(view_of, result if isinstance(result, list | tuple) else [result]))

    def _described(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self.memory.view(value)
        if isinstance(value, list | tuple):
            return tuple([self._described(item) for item in value])
        return value

    def _name_of(self, tensor: torch.Tensor) -> str:
        known = self._state_names.get(id(tensor))
        return known or places.variable_holding(tensor, sys._getframe(), self._outer) or "constant"
