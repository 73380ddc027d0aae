"""Pools over windows of the last axes, and their gradients."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from numoracle._tracing import shapes
from numoracle._tracing.operators.convolutions import per_axis
from numoracle._tracing.operators.indexing import scatter_add
from numoracle._tracing.operators.ranking import place_of_extreme
from numoracle._tracing.operators.reductions import reduced
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.tape import Shape
from numoracle._tracing.terms import Number, Operand, Term, call_form, pick, picked


def _rank(call: Call) -> int:
    return next(rank for rank in (1, 2, 3) if f"{rank}d" in call.name)


def _each(values: Sequence[int], rank: int) -> tuple[int, ...]:
    return tuple(values) * (rank // len(values))


def _windows(
    x: Term,
    positions: Shape,
    size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
    fill: Number = 0,
) -> Term:
    """For each of the `positions` on the last axes, its window along a new axis."""
    size = _each(size, len(positions))
    form = call_form(
        "window",
        1,
        list(size),
        stride=per_axis(stride or size, 1),
        padding=per_axis(padding, 0),
        dilation=per_axis(dilation, 1),
        fill=fill or None,
        ceil_mode=ceil_mode or None,
    )
    return picked(form, [x], (*x.shape[: -len(size)], *positions, math.prod(size)))


def _element_numbers(extents: Shape) -> Term:
    return shapes.reshape(shapes.arange(math.prod(extents)), extents)


@rule("max_pool2d_with_indices", "max_pool3d_with_indices")
def _max_pool(call: Call, x: Term, *geometry: Any) -> list[Term]:
    rank = _rank(call)
    windows = functools.partial(_windows, positions=call.shape[-rank:])
    named = dict(
        zip(("size", "stride", "padding", "dilation", "ceil_mode"), geometry, strict=False)
    )
    values = windows(x, fill=-math.inf, **named)
    numbers = windows(_element_numbers(x.shape[-rank:]), **named)
    numbers = shapes.reshape(numbers, (1,) * (x.rank - rank) + numbers.shape)
    places = shapes.gather(numbers, place_of_extreme("argmax", values, -1), x.rank)
    return [reduced(call, "amax", values, -1), places]


def _planes(x: Term, rank: int) -> Term:
    return shapes.reshape(x, (math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:])))


@rule(
    "max_pool2d_with_indices_backward",
    "max_pool3d_with_indices_backward",
    "adaptive_max_pool2d_backward",
    "adaptive_max_pool3d_backward",
)
def _max_pool_backward(call: Call, dy: Term, x: Term, *rest: Any) -> Term:
    zeros, places, dy = (
        _planes(t, _rank(call)) for t in (shapes.broadcast(0.0, x.shape), rest[-1], dy)
    )
    return scatter_add(call, zeros, places, dy, 1)


def _average(
    extents: Shape,
    positions: Shape,
    size: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> tuple[Callable[..., Term], Operand]:
    """What makes the windows of an average pool, and what each window's sum is divided by."""

    def windows(x: Term, fill: Number = 0) -> Term:
        return _windows(x, positions, size, stride, padding, ceil_mode=ceil_mode, fill=fill)

    rank = len(extents)
    sizes, steps, pads = (_each(values, rank) for values in (size, stride or size, padding))
    if divisor_override or not (ceil_mode or (any(pads) and not count_include_pad)):
        return windows, divisor_override or math.prod(sizes)
    lengths = []
    for axis, count in enumerate(positions):
        start = shapes.arange(count) * steps[axis] - pads[axis]
        margin = pads[axis] if count_include_pad else 0
        stop = pick("minimum", start + sizes[axis], extents[axis] + margin)
        lengths.append(shapes.along(stop - pick("maximum", start, -margin), axis, rank + 1))
    return windows, functools.reduce(operator.mul, lengths)


@rule("avg_pool2d", "avg_pool3d")
def _avg_pool(call: Call, x: Term, *geometry: Any) -> Term:
    rank = _rank(call)
    windows, divisor = _average(x.shape[-rank:], call.shape[-rank:], *geometry)
    return reduced(call, "sum", windows(x), -1) / divisor


@rule("avg_pool2d_backward", "avg_pool3d_backward")
def _avg_pool_backward(call: Call, dy: Term, x: Term, *geometry: Any) -> Term:
    """The padding gathers its shares in one more element, which is then dropped."""
    rank = _rank(call)
    windows, divisor = _average(x.shape[-rank:], dy.shape[-rank:], *geometry)
    planes, count = _planes(x, rank).shape
    places = windows(_element_numbers(x.shape[-rank:]), fill=count)
    shares = shapes.reshape(dy, (planes, *dy.shape[-rank:], 1)) / divisor
    shares = shapes.reshape(
        shapes.broadcast(shares, (planes, *places.shape)), (planes, places.size)
    )
    zeros = shapes.broadcast(0.0, (planes, count + 1))
    sums = scatter_add(call, zeros, shapes.reshape(places, (1, places.size)), shares, 1)
    return shapes.narrow(sums, 1, 0, count)


@rule("_adaptive_avg_pool2d", "_adaptive_avg_pool3d", "adaptive_max_pool2d", "adaptive_max_pool3d")
def _adaptive_pool(call: Call, x: Term, positions: Sequence[int]) -> Term:
    name = "mean" if "avg" in call.name else "amax"
    extents = x.shape[-len(positions) :]
    pairs = list(zip(extents, positions, strict=True))
    if all(extent % count == 0 for extent, count in pairs):
        size = [extent // count for extent, count in pairs]
        return reduced(call, name, _windows(x, tuple(positions), size), -1)
    for axis, (extent, count) in enumerate(pairs, x.rank - len(pairs)):
        bounds = [(i * extent // count, -(-(i + 1) * extent // count)) for i in range(count)]
        parts = [reduced(call, name, shapes.narrow(x, axis, *bound), axis) for bound in bounds]
        x = shapes.concat(parts, axis)
    return x
