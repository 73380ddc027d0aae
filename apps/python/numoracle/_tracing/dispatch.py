"""What the recorder needs to know about PyTorch's operators, read from their schemas and tags."""

import enum
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table
from torch.utils import _pytree

from numoracle._tracing.formats import HALVES
from numoracle._tracing.operators import RULES

_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "attention", "attention_backward"}
_TAKE_MASKS = {"index", "index_put", "_index_put_impl"}


class Kind(enum.Enum):
    COMPUTES = enum.auto()
    VIEWS = enum.auto()
    COMPOSITE = enum.auto()  # Autograd would have split it, but for inference mode.
    PRIMITIVE = enum.auto()  # One of `torch._prims`, which decompositions call.
    FROZEN = enum.auto()  # The shape of its result, or a Python value, follows from data.
    OPAQUE = enum.auto()  # It has no rule and no decomposition.


class Operator(NamedTuple):
    name: str
    kind: Kind
    parameters: tuple[str, ...]
    written: tuple[str, ...]


def _is_composite(overload: Any) -> bool:
    """Only a kernel in C++ counts. PyTorch registers some in Python too, which eager never runs."""
    name, key = overload.name(), torch._C.DispatchKey.CompositeImplicitAutograd
    is_dispatched = torch._C._dispatch_has_kernel(name)
    return bool(is_dispatched and torch._C._dispatch_has_kernel_for_dispatch_key(name, key))


def _kind_of(overload: Any, name: str) -> Kind:
    tags = set(overload.tags)
    if name in RULES:
        return Kind.COMPUTES
    if overload.namespace == "prims":
        return Kind.PRIMITIVE
    if _is_composite(overload):
        return Kind.COMPOSITE
    if overload.is_view or torch.Tag.inplace_view in tags:
        return Kind.VIEWS
    if tags & {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}:
        return Kind.FROZEN
    is_opaque = overload.namespace == "aten" and overload not in decomposition_table
    return (
        Kind.OPAQUE
        if is_opaque and torch.Tag.nondeterministic_seeded not in tags
        else Kind.COMPUTES
    )


@functools.cache
def describe(overload: Any) -> Operator:
    schema = overload._schema
    name = overload.overloadpacket.__name__
    if name.startswith("__"):  # `__ilshift__` is `__lshift__` in place.
        name = name.strip("_").removeprefix("i")
    name = name.removesuffix("_")
    if overload.namespace != "aten":
        name = f"{overload.namespace}::{name}"
    written = [a.name for a in schema.arguments if a.alias_info and a.alias_info.is_write]
    return Operator(
        name, _kind_of(overload, name), tuple(a.name for a in schema.arguments), tuple(written)
    )


def may_use_tf32(name: str, first: Any) -> bool:
    if name in _PRODUCTS:
        return bool(torch.backends.cuda.matmul.fp32_precision == "tf32")
    # This flag is on by default, so it says nothing of what is meant for tensors on the CPU.
    is_cudnns = name.startswith("convolution") and first.is_cuda
    return is_cudnns and bool(torch.backends.cudnn.conv.fp32_precision == "tf32")


def _is_mask(index: torch.Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def tensors_in(value: Any) -> list[torch.Tensor]:
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if isinstance(item, torch.Tensor)]


def are_whole_numbers(tensors: Sequence[torch.Tensor]) -> bool:
    return bool(tensors) and not any(x.is_floating_point() or x.is_complex() for x in tensors)


def run(overload: Any, args: Any, kwargs: Any) -> Any:
    """The CPU lacks some 16-bit operators that a GPU has. They are run in f32 and rounded."""
    try:
        return overload(*args, **kwargs)
    except NotImplementedError:
        halves = [x.dtype for x in tensors_in(args) if x.dtype in HALVES]
        if not halves:
            raise

    def change(old: torch.dtype, new: torch.dtype, values: Any) -> Any:
        return _pytree.tree_map_only(
            torch.Tensor, lambda x: x.to(new) if x.dtype == old else x, values
        )

    result = overload(*change(halves[0], torch.float32, args), **kwargs)
    return change(torch.float32, halves[0], result)


def _for_each(overload: Any, *args: Any, **kwargs: Any) -> Any:
    """One of the operators on lists that optimisers use, as a call for each tensor."""
    name = overload.overloadpacket.__name__.removeprefix("_foreach_")
    if name in ("addcmul", "addcmul_", "addcdiv", "addcdiv_") and len(args) == 4:
        results = [getattr(x, name)(a, b, value=value) for x, a, b, value in _rows(args)]
    else:
        results = [getattr(x, name)(*rest, **kwargs) for x, *rest in _rows(args)]
    return results if overload._schema.returns else None


def _rows(args: Sequence[Any]) -> list[list[Any]]:
    return [[a[i] if isinstance(a, list) else a for a in args] for i in range(len(args[0]))]


def rewritten(overload: Any, operator: Operator, args: Any) -> Any:
    """A function that does an operator's work through others, if it is better seen so."""
    if operator.kind is Kind.COMPOSITE:
        return functools.partial(overload._op_dk, torch._C.DispatchKey.CompositeImplicitAutograd)
    if operator.kind is Kind.PRIMITIVE:
        return overload.impl_aten
    if operator.name.startswith("_foreach_"):
        return functools.partial(_for_each, overload)
    if operator.name == "masked_select":
        return lambda x, mask: torch.ops.aten.index(
            torch.broadcast_tensors(x, mask)[0], [torch.broadcast_tensors(x, mask)[1]]
        )
    if operator.name not in _TAKE_MASKS or not any(map(_is_mask, args[1])):
        return None
    # One value under one mask is a `where`, which serves any data.
    if operator.name != "index" and len(tensors_in(args[1])) == 1 and args[2].numel() == 1:
        return None

    def by_positions(x: torch.Tensor, indices: Sequence[Any], *rest: Any, **named: Any) -> Any:
        parts = [i.nonzero().unbind(1) if _is_mask(i) else [i] for i in indices]
        return overload(x, [index for part in parts for index in part], *rest, **named)

    return by_positions
