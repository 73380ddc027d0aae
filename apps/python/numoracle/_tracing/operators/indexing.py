"""Operators that read or write at places which a tensor gives."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from numoracle._tracing import shapes
from numoracle._tracing.operators.arithmetic import scaled
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.terms import (
    Domain,
    Operand,
    Term,
    Untraceable,
    broadcast_shape,
    call_form,
    computed,
    infix,
    pick,
    term_of,
    where,
)


def scatter_add(call: Call, x: Term, index: Term, source: Operand, axis: int) -> Term:
    form = call_form("scatter_add", 3, axis=axis, depth=call.options.depth)
    return computed(form, [x, index, source], x.shape, max(x.domain, Domain.INTEGER))


def _at_least_1d(x: Term) -> Term:
    return shapes.reshape(x, x.shape or (1,))


def _cropped(x: Term, like: Term, but: int | None = None) -> Term:
    """PyTorch ignores what lies beyond the index's shape, where the language would broadcast."""
    sizes = [x.shape[a] if a == but else size for a, size in enumerate(like.shape)]
    return shapes.sliced(x, [range(size) for size in sizes])


@rule("gather")
def _gather(call: Call, x: Term, dim: int, index: Term, sparse_grad: bool = False) -> Term:
    x, index = _at_least_1d(x), _at_least_1d(index)
    return shapes.gather(_cropped(x, index, dim % x.rank), index, dim % x.rank)


@rule("index_select")
def _index_select(call: Call, x: Term, dim: int, index: Term) -> Term:
    x = _at_least_1d(x)
    return shapes.transpose(shapes.take(shapes.transpose(x, 0, dim), shapes.flatten(index)), 0, dim)


@rule("embedding")
def _embedding(call: Call, table: Term, index: Term, *options: Any) -> Term:
    return shapes.take(table, index)


@rule("embedding_dense_backward")
def _embedding_backward(
    call: Call, dy: Term, index: Term, rows: int, padding_idx: int, by_frequency: bool
) -> Term:
    if by_frequency:
        raise Untraceable("scale_grad_by_freq has no rule")
    index = shapes.reshape(index, (index.size, 1))
    dy = shapes.reshape(dy, (index.size, call.shape[1]))
    dy = where(infix(index, "==", padding_idx), 0.0, dy) if padding_idx >= 0 else dy
    return scatter_add(call, shapes.broadcast(0.0, call.shape), index, dy, 0)


@rule("one_hot")
def _one_hot(call: Call, labels: Term) -> Term:
    column = shapes.reshape(labels, (*labels.shape, 1))
    return where(infix(column, "==", shapes.arange(call.shape[-1])), 1, 0)


def _on_corner(x: Term, index: Term, axis: int, change: Callable[[Term], Term]) -> Term:
    """`x`, changed in the part that the index covers off its axis."""
    for other, size in enumerate(index.shape):
        if other != axis and size < x.shape[other]:
            near = _on_corner(shapes.narrow(x, other, 0, size), index, axis, change)
            return shapes.concat([near, shapes.narrow(x, other, size, x.shape[other])], other)
    return change(x)


@rule("scatter", "scatter_add", "scatter_reduce")
def _scatter(
    call: Call,
    x: Term,
    dim: int,
    index: Term,
    source: Operand,
    reduce: str | None = None,
    include_self: bool = True,
) -> Term:
    x, index = _at_least_1d(x), _at_least_1d(index)
    axis = dim % x.rank
    if isinstance(source, Term):
        source = _cropped(_at_least_1d(source), index)
    else:
        source = call.number(source)
    if call.name == "scatter" and reduce is None:
        return _on_corner(x, index, axis, lambda part: shapes.scatter(part, index, source, axis))
    if reduce not in (None, "add", "sum") or not include_self:
        raise Untraceable("a scatter can only replace, or add to what is there")
    return _on_corner(x, index, axis, lambda part: scatter_add(call, part, index, source, axis))


@rule("index_add", "index_copy", "index_fill")
def _index_write(
    call: Call, x: Term, dim: int, index: Term, source: Operand, alpha: float = 1
) -> Term:
    x = _at_least_1d(x)
    axis = dim % x.rank
    index = shapes.reshape(index, [index.size if a == axis else 1 for a in range(x.rank)])
    if call.name == "index_add":
        return scatter_add(call, x, index, scaled(source, alpha), axis)
    return shapes.scatter(
        x, index, source if isinstance(source, Term) else call.number(source), axis
    )


class _Subscript:
    """`x[indices]` as rows of a table: the indexed axes come first, and are taken as one."""

    def __init__(self, x: Term, indices: Sequence[Term | None]) -> None:
        given = {axis: index for axis, index in enumerate(indices) if index is not None}
        self.order = [*given, *(axis for axis in range(x.rank) if axis not in given)]
        self.moved = shapes.permute(x, self.order)
        rest = self.moved.shape[len(given) :]
        self.table = shapes.reshape(self.moved, (math.prod(self.moved.shape[: len(given)]), *rest))
        rows: Term | None = None
        for axis, index in given.items():
            if not index.node.form.startswith("arange("):
                index = where(index < 0, index + x.shape[axis], index)
            rows = index if rows is None else rows * x.shape[axis] + index
        assert rows is not None
        self.rows = rows
        # As in NumPy, the index's axes stay where the indexed ones were, if those are neighbours.
        first = min(given) if max(given) - min(given) == len(given) - 1 else 0
        others = range(rows.rank, rows.rank + len(rest))
        self.result_order = [*others[:first], *range(rows.rank), *others[first:]]


@rule("index", "_unsafe_index")
def _index(call: Call, x: Term, indices: Sequence[Term | None]) -> Term:
    subscript = _Subscript(x, indices)
    return shapes.permute(shapes.take(subscript.table, subscript.rows), subscript.result_order)


@rule("index_put", "_index_put_impl", "_unsafe_index_put")
def _index_put(
    call: Call,
    x: Term,
    indices: Sequence[Term | None],
    values: Term,
    accumulate: bool = False,
    unsafe: bool = False,
) -> Term:
    for axis, mask in enumerate(indices):
        if mask is not None and values.size == 1 and _is_mask(call, axis):
            mask = shapes.reshape(mask, mask.shape + (1,) * (x.rank - axis - mask.rank))
            value = shapes.reshape(values, ())
            return where(mask, x + value if accumulate else value, x)
    subscript = _Subscript(x, indices)
    table, rows = subscript.table, subscript.rows
    taken = rows.shape + table.shape[1:]
    shape = tuple(taken[axis] for axis in subscript.result_order)
    values = shapes.broadcast(
        shapes.reshape(values, values.shape[-len(shape) :] if shape else ()), shape
    )
    values = shapes.permute(values, shapes.inverse(subscript.result_order))
    values = shapes.reshape(values, (rows.size, *table.shape[1:]))
    rows = shapes.along(shapes.flatten(rows), 0, table.rank)
    table = (
        scatter_add(call, table, rows, values, 0)
        if accumulate
        else shapes.scatter(table, rows, values, 0)
    )
    return shapes.permute(
        shapes.reshape(table, subscript.moved.shape), shapes.inverse(subscript.order)
    )


def _is_mask(call: Call, axis: int) -> bool:
    return bool(call.step.args[1][axis].dtype.itemsize == 1)


@rule("masked_scatter")
def _masked_scatter(call: Call, x: Term, mask: Term, source: Term) -> Term:
    mask = shapes.flatten(shapes.broadcast(mask, call.shape))
    places = pick("maximum", computed("cumsum({0})", [mask], mask.shape, Domain.INTEGER) - 1, 0)
    rest = shapes.flatten(shapes.broadcast(x, call.shape))
    return where(mask, shapes.take(shapes.flatten(source), places), rest)


@rule("bincount")
def _bincount(call: Call, x: Term, weights: Term | None = None, minlength: int = 0) -> Term:
    zeros = shapes.broadcast(0 if weights is None else 0.0, call.shape)
    return scatter_add(call, zeros, x, weights or 1, 0)


@rule("histc")
def _histogram(call: Call, x: Term, bins: int = 100, low: float = 0, high: float = 0) -> Term:
    if low == high:
        raise Untraceable("its range follows from the data; give min and max")
    # Products keep whole numbers exact, where a quotient would put those on an edge in doubt.
    column = (shapes.reshape(x, (x.size, 1)) - low) * bins
    edges = shapes.arange(bins) * (high - low)
    ends, is_last = edges + (high - low), infix(shapes.arange(bins), "==", bins - 1)
    inside = (column >= edges) & where(is_last, column <= ends, column < ends)
    return computed("sum({0}, axis=0)", [inside], (1, bins), Domain.INTEGER)


@rule("bucketize", "searchsorted")
def _search(
    call: Call, a: Operand, b: Operand, right: bool = False, side: str | None = None, **options: Any
) -> Term:
    if options.get("sorter") is not None:
        raise Untraceable("sorter= has no rule")
    edges, values = map(term_of, (b, a) if call.name == "bucketize" else (a, b))
    edges = shapes.reshape(edges, (*edges.shape[:-1], 1, edges.shape[-1]))
    values = shapes.reshape(values, (*(values.shape or (1,)), 1))
    passed = infix(edges, "<=" if right or side == "right" else "<", values)
    shape = broadcast_shape(edges.shape, values.shape)[:-1]
    return computed("sum({0})", [passed], (*shape, 1), Domain.INTEGER)
