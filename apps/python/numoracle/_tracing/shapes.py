"""Terms that move elements about, written as briefly as the language allows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from numoracle._tracing.tape import Shape
from numoracle._tracing.terms import (
    Binding,
    Domain,
    Node,
    Operand,
    Term,
    broadcast_shape,
    call_form,
    constant,
    listed,
    picked,
    term_of,
)

# The language takes at most 256 items in a list, and the axis is one of them.
_MOST_PARTS = 255
_VIEWS = ("reshape(", "permute(", "transpose(", "{0}[")


def moved(form: str, x: Term, shape: Sequence[int]) -> Term:
    """Elements of `x` in another order or shape."""
    if x.node.number is not None:
        return replace(x, node=constant(x.node.number, tuple(shape)).node)
    result = picked(form, [x], tuple(shape))
    if form.startswith("{0}["):
        result.node.needs = (Binding.ATOM,)
    return result


def reshape(x: Term, shape: Sequence[int]) -> Term:
    if x.node.form.startswith("reshape(") and x.shape != tuple(shape):
        x = replace(x, node=x.node.operands[0])
    if x.shape == tuple(shape):
        return x
    if not shape:
        return moved(f"{{0}}[{listed([0] * x.rank)}]", x, ())
    return moved(call_form("reshape", 1, *shape), x, shape)


def flatten(x: Term) -> Term:
    return reshape(x, (x.size,))


def permute(x: Term, order: Sequence[int]) -> Term:
    shape = [x.shape[axis] for axis in order]
    long = [axis for axis in order if x.shape[axis] != 1]
    if long == sorted(long):
        return reshape(x, shape)
    swapped = [axis for place, axis in enumerate(order) if axis != place]
    if len(swapped) > 2:
        return moved(call_form("permute", 1, *order), x, shape)
    axes = [] if swapped == [x.rank - 1, x.rank - 2] else sorted(swapped)
    return moved(call_form("transpose", 1, *axes), x, shape)


def inverse(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def transpose(x: Term, a: int = -2, b: int = -1) -> Term:
    order = list(range(x.rank))
    order[a], order[b] = order[b], order[a]
    return permute(x, order)


def broadcast(operand: Operand, shape: Sequence[int]) -> Term:
    x = term_of(operand)
    if x.size == math.prod(shape):
        return reshape(x, shape)
    return moved(call_form("broadcast", 1, *shape), x, shape)


def along(x: Term, axis: int, rank: int) -> Term:
    """A vector, shaped to broadcast along one axis of a tensor with `rank` axes."""
    return reshape(x, (x.size,) + (1,) * (rank - 1 - axis % rank))


def sliced(x: Term, ranges: Sequence[range], like: Sequence[int] | None = None) -> Term:
    """The part of `x` with a range of each axis. It drops axes of 1, if that gives shape `like`."""
    shape = [len(chosen) for chosen in ranges]
    lean = [len(r) for r, size in zip(ranges, x.shape, strict=True) if len(r) != 1 or size == 1]
    drops = like is not None and list(like) == lean
    parts = []
    for chosen, size in zip(ranges, x.shape, strict=True):
        stop = chosen[-1] + 1 if chosen else chosen.start
        step = f":{chosen.step}" if len(chosen) > 1 and chosen.step > 1 else ""
        if len(chosen) == size:
            parts.append(":")
        elif drops and len(chosen) == 1:
            parts.append(str(chosen.start))
        else:
            parts.append(f"{chosen.start or ''}:{'' if stop == size else stop}{step}")
    while parts and parts[-1] == ":":
        parts.pop()
    return moved(f"{{0}}[{listed(parts)}]", x, lean if drops else shape) if parts else x


def narrow(x: Term, axis: int, start: int, stop: int) -> Term:
    ranges = [range(size) for size in x.shape]
    ranges[axis] = range(start, stop)
    return sliced(x, ranges)


def concat(parts: Sequence[Term], axis: int) -> Term:
    parts = [part for part in parts if part.size] or parts[:1]
    if len(parts) == 1:
        return parts[0]
    if len(parts) > _MOST_PARTS:
        starts = range(0, len(parts), _MOST_PARTS)
        return concat([concat(parts[i : i + _MOST_PARTS], axis) for i in starts], axis)
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return picked(call_form("concat", len(parts), axis=axis), parts, tuple(shape))


def repeat(x: Term, count: int, axis: int) -> Term:
    """Each element `count` times in a row."""
    shape = list(x.shape)
    shape[axis] *= count
    return x if count == 1 else moved(call_form("repeat", 1, count, axis=axis), x, shape)


def arange(count: int) -> Term:
    return Term(Node(f"arange({count})", (), (count,), Domain.INTEGER))


def take(table: Term, index: Term) -> Term:
    return picked("take({0}, {1})", [table], index.shape + table.shape[1:], [index])


def gather(x: Term, index: Term, axis: int) -> Term:
    others = [list(term.shape) for term in (x, index)]
    others[0][axis] = 1
    shape = broadcast_shape(*map(tuple, others))
    return picked(call_form("gather", 2, axis=axis), [x], shape, [index])


def scatter(x: Term, index: Term, source: Operand, axis: int) -> Term:
    return picked(f"scatter({{0}}, {{2}}, {{1}}, axis={axis})", [x, source], x.shape, [index])


def kept_shape(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def unmoved(node: Node) -> Node:
    """The node of which this one is a view."""
    while node.form.startswith(_VIEWS):
        node = node.operands[0]
    return node


def sources(node: Node) -> Iterator[Node]:
    """The computed nodes that this one is put together from."""
    left = [node]
    seen: set[Node] = set()
    while left:
        node = unmoved(left.pop())
        if node not in seen and node.form.startswith("concat("):
            left += node.operands
        elif node.is_rounded:
            yield node
        seen.add(node)
