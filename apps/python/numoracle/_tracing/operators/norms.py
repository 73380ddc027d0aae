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


def _per_channel(x: Term, vector: Term | None) -> Term | None:
    return vector and shapes.along(vector, 1, x.rank)


@rule("_native_batch_norm_legit_no_training")
def _batch_norm_in_evaluation(
    call: Call,
    x: Term,
    weight: Term | None,
    bias: Term | None,
    mean: Term,
    variance: Term,
    momentum: float,
    eps: float,
) -> list[Term]:
    """Kernels fold the statistics into a factor and a term. That admits the other order too."""
    rstd = apply("rsqrt", variance + eps)
    factor = _affine(rstd, weight, None)
    term = -(mean * factor) if bias is None else bias - mean * factor
    return [x * shapes.along(factor, 1, x.rank) + shapes.along(term, 1, x.rank), mean, rstd]


@rule("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm", "_native_batch_norm_legit")
def _batch_norm(
    call: Call, x: Term, weight: Term | None, bias: Term | None, *rest: Any
) -> list[Term]:
    *running, training, momentum, eps = rest
    if not training:
        return _batch_norm_in_evaluation(call, x, weight, bias, running[0], running[1], 0, eps)
    axes = [0, *range(2, x.rank)]
    mean, variance = reduced(call, "mean", x, axes), reduced(call, "var", x, axes)
    count = x.size // x.shape[1]
    if call.hides("batch_norm"):
        shift = mean - call.hidden("batch_norm", mean)  # The squares may be about the stored mean.
        squares = call.hidden("batch_norm", (variance + shift * shift) * count)
        variance = call.hidden("batch_norm", squares / count)
    rstd = apply("rsqrt", variance + eps)
    if any(running):
        call.overwritten = [
            old * (1 - momentum) + shapes.flatten(new) * momentum
            for old, new in zip(running, (mean, variance * count / (count - 1)), strict=True)
        ]
    normal = (x - call.hidden("batch_norm", mean)) * call.hidden("batch_norm", rstd)
    return [_affine(normal, _per_channel(x, weight), _per_channel(x, bias)), mean, rstd]
