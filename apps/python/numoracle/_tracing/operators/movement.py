"""Operators that copy elements to fixed places. Views are not among them: they need no rule."""

import math
from collections.abc import Sequence
from typing import Any

from numoracle._tracing import shapes
from numoracle._tracing.buffers import Buffer
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.tape import View
from numoracle._tracing.terms import Number, Term, call_form, picked, where


@rule("clone", "lift_fresh_copy")
def _clone(call: Call, x: Term, **options: Any) -> Term:
    return x


@rule("cat")
def _cat(call: Call, parts: Sequence[Term], dim: int = 0) -> Term:
    return shapes.concat(parts, dim % len(call.shape))


@rule("stack")
def _stack(call: Call, parts: Sequence[Term], dim: int = 0) -> Term:
    axis = dim % len(call.shape)
    return shapes.concat(
        [shapes.reshape(x, shapes.kept_shape(call.shape, [axis])) for x in parts], axis
    )


@rule("repeat")
def _repeat(call: Call, x: Term, counts: Sequence[int]) -> Term:
    sizes = (1,) * (len(counts) - x.rank) + x.shape
    for axis, count in enumerate(counts):
        if count != 1:
            before, after = x.size // _product(sizes[axis:]), _product(sizes[axis:])
            x = shapes.broadcast(shapes.reshape(x, (before, 1, after)), (before, count, after))
    return x


def _product(sizes: Sequence[int]) -> int:
    return max(1, math.prod(sizes))


@rule("flip")
def _flip(call: Call, x: Term, dims: tuple[int, ...]) -> Term:
    for dim in dims if x.rank else ():
        x = shapes.moved(call_form("flip", 1, axis=dim), x, x.shape)
    return x


@rule("roll")
def _roll(call: Call, x: Term, shifts: Sequence[int], dims: Sequence[int] = ()) -> Term:
    x = x if dims else shapes.flatten(x)
    for shift, dim in zip(shifts, dims or [0], strict=True):
        x = shapes.moved(call_form("roll", 1, shift, axis=dim), x, x.shape)
    return x


@rule("constant_pad_nd")
def _pad(call: Call, x: Term, widths: tuple[int, ...], value: Number = 0) -> Term:
    return picked(f"pad({{0}}, {widths}, value={{1}})", [x, call.number(value)], call.shape)


@rule(*(f"{kind}_pad{rank}d" for kind in ("reflection", "replication") for rank in (1, 2, 3)))
def _pad_from_edges(call: Call, x: Term, widths: tuple[int, ...]) -> Term:
    mode = "reflect" if call.name.startswith("reflection") else "replicate"
    return shapes.moved(call_form("pad", 1, widths, mode=mode), x, call.shape)


@rule("tril", "triu")
def _triangle(call: Call, x: Term, diagonal: int = 0) -> Term:
    rows, columns = shapes.along(shapes.arange(x.shape[-2]), 0, 2), shapes.arange(x.shape[-1])
    edge = rows + diagonal if diagonal else rows
    return where(columns <= edge if call.name == "tril" else columns >= edge, x, call.number(0))


def _with_part(call: Call, x: Term, part: Term, dim: int, chosen: range) -> Term:
    """`x` with `part` in place of some positions along an axis."""
    shape = list(x.shape)
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(x.rank))
    whole = View(0, call.dtype, x.shape, strides, 0)
    shape[dim] = len(chosen)
    stepped = tuple(s * chosen.step if a == dim % x.rank else s for a, s in enumerate(strides))
    buffer = Buffer(whole, x)
    view = View(0, call.dtype, tuple(shape), stepped, chosen.start * strides[dim])
    buffer.write(view, shapes.reshape(part, shape))
    return buffer.read(whole)


@rule("slice_scatter")
def _slice_scatter(
    call: Call,
    x: Term,
    part: Term,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Term:
    return _with_part(call, x, part, dim, range(x.shape[dim])[start:end:step])


@rule("select_scatter")
def _select_scatter(call: Call, x: Term, part: Term, dim: int, index: int) -> Term:
    start = index % x.shape[dim]
    return _with_part(call, x, part, dim, range(start, start + 1))


@rule("slice_backward")
def _slice_backward(call: Call, dy: Term, sizes: Sequence[int], *place: Any) -> Term:
    return _slice_scatter(call, shapes.broadcast(0.0, sizes), dy, *place)


@rule("select_backward")
def _select_backward(call: Call, dy: Term, sizes: Sequence[int], dim: int, index: int) -> Term:
    return _select_scatter(call, shapes.broadcast(0.0, sizes), dy, dim, index)
