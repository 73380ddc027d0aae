"""Convolutions over one to three axes, and their gradients."""

from collections.abc import Sequence
from typing import Any

from numoracle._tracing import shapes
from numoracle._tracing.operators.products import unit_options
from numoracle._tracing.operators.reductions import reduced
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.tape import Shape
from numoracle._tracing.terms import Term, call_form, computed


def per_axis(values: Sequence[int], default: int) -> Any:
    """An option as the language takes it: left out, one number, or one for each axis."""
    if len(set(values)) > 1:
        return tuple(values)
    return None if not values or values[0] == default else values[0]


def _geometry(
    stride: Sequence[int], padding: Sequence[int], dilation: Sequence[int], groups: int
) -> dict[str, Any]:
    return {
        "stride": per_axis(stride, 1),
        "padding": per_axis(padding, 0),
        "dilation": per_axis(dilation, 1),
        "groups": None if groups == 1 else groups,
    }


def _product(
    call: Call, name: str, operands: list[Term], shape: Shape, *literals: Any, **options: Any
) -> Term:
    options.update(unit_options(call, *operands[:2]))
    return computed(call_form(name, len(operands), *literals, **options), operands, shape)


@rule("convolution", "_convolution")
def _convolution(
    call: Call,
    x: Term,
    w: Term,
    bias: Term | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    *flags: bool,
) -> Term:
    name, options = "conv", _geometry(stride, padding, dilation, groups)
    if transposed:
        name, options["output_padding"] = "conv_transpose", per_axis(output_padding, 0)
    if bias is None or not call.hides("convolution"):
        operands = [x, w] if bias is None else [x, w, bias]
        return _product(call, name, operands, call.shape, **options)
    unbiased = call.hidden("convolution", _product(call, name, [x, w], call.shape, **options))
    return unbiased + shapes.along(bias, 1, x.rank)


@rule("convolution_backward")
def _convolution_backward(
    call: Call,
    dy: Term,
    x: Term,
    w: Term,
    bias_sizes: Any,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
    output_mask: Sequence[bool],
) -> list[Term]:
    options = _geometry(stride, padding, dilation, groups)
    if transposed:
        dx = _product(call, "conv", [dy, w], x.shape, **options)
    else:
        # A stride may leave the last elements of x unread.
        each = [list(v) * ((x.rank - 2) // len(v)) for v in (stride, padding, dilation)]
        unread = [
            (size + 2 * pad - spacing * (taps - 1) - 1) % step
            for size, taps, step, pad, spacing in zip(x.shape[2:], w.shape[2:], *each, strict=True)
        ]
        dx = _product(
            call, "conv_transpose", [dy, w], x.shape, output_padding=per_axis(unread, 0), **options
        )
    pair = [dy, x] if transposed else [x, dy]
    dw = _product(call, "conv_weight_gradient", pair, w.shape, list(w.shape[2:]), **options)
    return [dx, dw, reduced(call, "sum", dy, [0, *range(2, dy.rank)])]
