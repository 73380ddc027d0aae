"""Operators that make a tensor from numbers alone."""

from typing import Any

import torch

from numoracle._tracing import shapes
from numoracle._tracing.operators.arithmetic import converted, scaled
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.terms import Domain, Node, Number, Term, constant, infix, listed, where

# Nothing may depend on what these hold at first, so zeros stand for it.
UNWRITTEN = ("empty", "empty_like", "new_empty", "empty_strided", "new_empty_strided")


def _filled(call: Call, value: Number) -> Term:
    return constant(call.number(value), call.shape)


@rule("zeros", "zeros_like", "new_zeros", "zero", "_efficientzerotensor", *UNWRITTEN)
def _zeros(call: Call, *args: Any, **options: Any) -> Term:
    return _filled(call, 0)


@rule("ones", "ones_like", "new_ones")
def _ones(call: Call, *args: Any, **options: Any) -> Term:
    return _filled(call, 1)


@rule("full", "full_like", "new_full", "scalar_tensor")
def _full(call: Call, *args: Any, **options: Any) -> Term:
    return _filled(call, args[-1])


@rule("lift_fresh")
def _literals(call: Call, numbers: tuple[Number, ...]) -> Term:
    """The numbers are the tensor's own, so they need no rounding."""
    held = {torch.bfloat16: "bf16", torch.float16: "f16"}.get(call.dtype)
    if len(set(numbers)) <= 1:
        return _filled(call, numbers[0] if numbers else 0)
    node = Node(f"stack([{listed(numbers)}])", (), (len(numbers),), Domain.of(call.dtype))
    return Term(node, held)


@rule("arange")
def _arange(call: Call, *bounds: Number, **options: Any) -> Term:
    start, step = bounds[0] if len(bounds) > 1 else 0, bounds[2] if len(bounds) > 2 else 1
    count = scaled(shapes.arange(call.shape[0]), step)
    result = count + start if start else count
    is_whole = result.domain is Domain.INTEGER and call.dtype.is_floating_point
    return converted(result, torch.int64, call.dtype) if is_whole else result


@rule("eye")
def _eye(call: Call, *sizes: int, **options: Any) -> Term:
    rows, columns = map(shapes.arange, call.shape)
    return where(infix(shapes.along(rows, 0, 2), "==", columns), call.number(1), call.number(0))
