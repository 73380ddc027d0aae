"""Layer, RMS, group and batch normalisation. Their gradients come from PyTorch's decompositions."""

from collections.abc import Sequence
from typing import Any

from numoracle._tracing import shapes
from numoracle._tracing.operators.reductions import reduced
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.terms import Term, apply


def _affine(x: Term, weight: Term | None, bias: Term | None) -> Term:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


@rule("native_layer_norm")
def _layer_norm(
    call: Call, x: Term, shape: Sequence[int], weight: Term | None, bias: Term | None, eps: float
) -> list[Term]:
    axes = range(-len(shape), 0)
    mean, rstd = reduced(call, "mean", x, axes), apply("rsqrt", reduced(call, "var", x, axes) + eps)
    return [_affine((x - mean) * rstd, weight, bias), mean, rstd]


@rule("_fused_rms_norm")
def _rms_norm(
    call: Call, x: Term, shape: Sequence[int], weight: Term | None, eps: float | None
) -> list[Term]:
    if eps is None:  # It is then the epsilon of the format that the operator computes in.
        eps = 2.0**-52 if call.dtype.itemsize == 8 else 2.0**-23
    rstd = apply("rsqrt", reduced(call, "mean", x * x, range(-len(shape), 0)) + eps)
    return [_affine(x * rstd, weight, None), rstd]


@rule("native_group_norm")
def _group_norm(
    call: Call,
    x: Term,
    weight: Term | None,
    bias: Term | None,
    batch: int,
    channels: int,
    positions: int,
    groups: int,
    eps: float,
) -> list[Term]:
    x = shapes.reshape(x, (batch, groups, channels // groups, positions))
    mean = reduced(call, "mean", x, (2, 3))
    rstd = apply("rsqrt", reduced(call, "var", x, (2, 3)) + call.hidden("group_norm", eps))
    weight, bias = (
        t and shapes.reshape(t, (groups, channels // groups, 1)) for t in (weight, bias)
    )
    normal = (x - call.hidden("group_norm", mean)) * call.hidden("group_norm", rstd)
    return [_affine(normal, weight, bias), mean, rstd]


@rule("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm", "_native_batch_norm_legit")
def _batch_norm(
    call: Call, x: Term, weight: Term | None, bias: Term | None, *rest: Any
) -> list[Term]:
    running_mean, running_var, training, momentum, eps = (None, None, *rest)[-5:]
    weight, bias, running_mean, running_var = (
        t and shapes.along(t, 1, x.rank) for t in (weight, bias, running_mean, running_var)
    )
    if not training:
        # Kernels fold the statistics into a factor and a term, whose errors cover the other form's.
        rstd = apply("rsqrt", running_var + eps)
        factor = _affine(rstd, weight, None)
        term = -(running_mean * factor) if bias is None else bias - running_mean * factor
        return [x * factor + term, running_mean, rstd]
    axes = [0, *range(2, x.rank)]
    mean, variance = reduced(call, "mean", x, axes), reduced(call, "var", x, axes)
    rstd = apply("rsqrt", variance + eps)
    if running_mean is not None:
        count = x.size // x.shape[1]
        call.overwritten = [
            running_mean * (1 - momentum) + mean * momentum,
            running_var * (1 - momentum) + variance * count / (count - 1) * momentum,
        ]
    normal = (x - call.hidden("batch_norm", mean)) * call.hidden("batch_norm", rstd)
    return [_affine(normal, weight, bias), mean, rstd]


@rule("_native_batch_norm_legit_no_training")
def _batch_norm_in_evaluation(call: Call, *args: Any) -> list[Term]:
    return _batch_norm(call, *args[:5], False, *args[5:])
