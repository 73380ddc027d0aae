"""Activation functions and their gradients."""

import math

from numoracle._tracing.operators.arithmetic import clamp, scaled, tanh
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.terms import Term, apply, pick, where


@rule("sigmoid", "silu")
def _gate(call: Call, x: Term) -> Term:
    return apply(call.name, x)


@rule("relu")
def _relu(call: Call, x: Term) -> Term:
    return pick("relu", x)


@rule("gelu")
def _gelu(call: Call, x: Term, approximate: str = "none") -> Term:
    if approximate == "none":
        return apply("gelu", x)
    return 0.5 * x * (1 + tanh(call, math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


@rule("leaky_relu")
def _leaky_relu(call: Call, x: Term, slope: float = 0.01) -> Term:
    # Unlike a choice by sign, this stays sharp where the sign of x is in doubt.
    return pick("maximum" if slope <= 1 else "minimum", x, x * slope)


@rule("elu")
def _elu(call: Call, x: Term, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Term:
    below = apply("expm1", scaled(pick("minimum", x, 0), input_scale))
    return where(x > 0, scaled(x, scale), scaled(below, alpha * scale))


@rule("hardtanh")
def _hardtanh(call: Call, x: Term, low: float = -1, high: float = 1) -> Term:
    return clamp(call, x, low, high)


@rule("hardsigmoid")
def _hardsigmoid(call: Call, x: Term) -> Term:
    return clamp(call, x + 3, 0, 6) / 6


@rule("hardswish")
def _hardswish(call: Call, x: Term) -> Term:
    return x * clamp(call, x + 3, 0, 6) / 6


@rule("softplus")
def _softplus(call: Call, x: Term, beta: float = 1, threshold: float = 20) -> Term:
    z = scaled(x, beta)
    return where(
        z > threshold, x, apply("softplus", z) if beta == 1 else apply("softplus", z) / beta
    )


@rule("mish")
def _mish(call: Call, x: Term) -> Term:
    return x * tanh(call, apply("softplus", x))


@rule("log_sigmoid_forward")
def _log_sigmoid(call: Call, x: Term) -> Term:
    return -apply("softplus", -x)


@rule("log_sigmoid_backward")
def _log_sigmoid_backward(call: Call, dy: Term, x: Term, buffer: Term) -> Term:
    # PyTorch subtracts from 1 where x is negative, which this form admits.
    return dy * where(x < 0, 1 - apply("sigmoid", x), apply("sigmoid", -x))


@rule("threshold_backward")
def _threshold_backward(call: Call, dy: Term, x: Term, threshold: float) -> Term:
    return where(x <= threshold, 0.0, dy)


@rule("sigmoid_backward")
def _sigmoid_backward(call: Call, dy: Term, y: Term) -> Term:
    return call.hidden(call.name, dy * call.hidden(call.name, 1 - y)) * y


@rule("tanh_backward")
def _tanh_backward(call: Call, dy: Term, y: Term) -> Term:
    return dy * call.hidden(call.name, 1 - call.hidden(call.name, y * y))


@rule("silu_backward")
def _silu_backward(call: Call, dy: Term, x: Term) -> Term:
    gate = apply("sigmoid", x)
    return dy * gate * (1 + x * (1 - gate))
