"""Scaled dot-product attention, written as `std:attention` is, so that flash kernels conform."""

import math
from typing import Any

from numoracle._tracing import shapes
from numoracle._tracing.operators.products import allowed, matmul
from numoracle._tracing.operators.reductions import reduced, scanned
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.tape import Shape
from numoracle._tracing.terms import Domain, Term, Untraceable, apply, where


def _for_each_query_head(x: Term, q: Term) -> Term:
    is_grouped = min(x.rank, q.rank) > 2 and 1 < x.shape[-3] < q.shape[-3]
    return shapes.repeat(x, q.shape[-3] // x.shape[-3], -3) if is_grouped else x


def _scale(q: Term, scale: float | None) -> float:
    return 1 / math.sqrt(q.shape[-1]) if scale is None else scale


def _scores(
    call: Call, q: Term, k: Term, mask: Term | None, is_causal: bool, scale: float | None
) -> Term:
    scores = matmul(call, q, shapes.transpose(_for_each_query_head(k, q))) * _scale(q, scale)
    if mask is not None:
        scores = where(mask, scores, -math.inf) if mask.domain is Domain.TRUTH else scores + mask
    if is_causal:
        rows, columns = map(shapes.arange, scores.shape[-2:])
        scores = where(columns <= shapes.along(rows, 0, 2), scores, -math.inf)
    return scores


def _zero_in_masked_rows(call: Call, x: Term, mask: Term | None) -> Term:
    """PyTorch gives zeros for a query that sees no key."""
    if mask is None:
        return x
    seen = mask if mask.domain is Domain.TRUTH else mask > -math.inf
    return where(reduced(call, "sum", seen, -1) > 0, x, 0.0)


@rule("attention")
def _attention(
    call: Call, q: Term, k: Term, v: Term, mask: Term | None, is_causal: bool, scale: float | None
) -> Term:
    weights = scanned(call, "softmax", _scores(call, q, k, mask, is_causal, scale), -1)
    return _zero_in_masked_rows(call, matmul(call, weights, _for_each_query_head(v, q)), mask)


def _summed_to(call: Call, gradient: Term, shape: Shape, format: str | None) -> Term:
    """The gradient of an operand that heads or batches share. Each share may be stored first."""
    if gradient.size == math.prod(shape):
        return gradient
    own = (1,) * (gradient.rank - len(shape)) + shape
    pairs = [(size, full // size) for size, full in zip(own, gradient.shape, strict=True)]
    split = [(size, shared) for pair in pairs for shared, size in enumerate(pair) if size > 1]
    shares = shapes.reshape(allowed(gradient, format), [size for size, _ in split])
    return reduced(call, "sum", shares, [axis for axis, (_, shared) in enumerate(split) if shared])


@rule("attention_backward")
def _attention_backward(
    call: Call,
    dy: Term,
    q: Term,
    k: Term,
    v: Term,
    mask: Term | None,
    is_causal: bool,
    scale: float | None,
) -> list[Term | None]:
    """As in FlashAttention, weights come from the logsumexp, and their sum from the output."""
    format, keys, values = q.held, _for_each_query_head(k, q), _for_each_query_head(v, q)
    scores = _scores(call, q, k, mask, is_causal, scale)
    weights = apply("exp", scores - reduced(call, "logsumexp", scores, -1))
    weights = _zero_in_masked_rows(call, weights, mask)
    y = allowed(_attention(call, q, k, v, mask, is_causal, scale), format)
    dscores = weights * (
        matmul(call, dy, shapes.transpose(values)) - reduced(call, "sum", dy * y, -1)
    )
    narrow = allowed(dscores * _scale(q, scale), format)
    gradients = [
        matmul(call, narrow, keys),
        matmul(call, shapes.transpose(narrow), q),
        matmul(call, shapes.transpose(allowed(weights, format)), dy),
        dscores,
    ]
    return [
        None if operand is None else _summed_to(call, gradient, operand.shape, format)
        for gradient, operand in zip(gradients, (q, k, v, mask), strict=True)
    ]


# PyTorch's own layers, such as nn.MultiheadAttention, reach a back end without being seen above it.
@rule(
    "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_flash_attention_for_cpu",
    "_scaled_dot_product_efficient_attention",
    "_scaled_dot_product_cudnn_attention",
)
def _back_end(call: Call, *args: Any, **kwargs: Any) -> Term:
    return _attention(call, *_operands_of_back_end(call, args, kwargs))


@rule(
    "_scaled_dot_product_flash_attention_backward",
    "_scaled_dot_product_flash_attention_for_cpu_backward",
    "_scaled_dot_product_efficient_attention_backward",
    "_scaled_dot_product_cudnn_attention_backward",
)
def _back_end_backward(call: Call, *args: Any, **kwargs: Any) -> list[Term | None]:
    return _attention_backward(call, args[0], *_operands_of_back_end(call, args, kwargs))


def _operands_of_back_end(call: Call, args: Any, kwargs: Any) -> tuple[Any, ...]:
    names = (parameter.name for parameter in call.step.overload._schema.arguments)
    given = {**dict(zip(names, args, strict=False)), **kwargs}
    if given.get("dropout_p"):
        raise Untraceable("its dropout is random; call eval() or set dropout to 0")
    mask = given.get("attn_mask") or given.get("attn_bias")
    operands = given["query"], given["key"], given["value"]
    return *operands, mask, given.get("is_causal", False), given.get("scale")
