"""Losses."""

from numoracle._tracing import shapes
from numoracle._tracing.operators.reductions import reduced
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.terms import Operand, Term, apply, infix, pick, where

_NONE, _MEAN, _SUM = range(3)  # PyTorch's values of `reduction`.


def _step(call: Call, value: Operand) -> Term:
    return call.hidden("loss_steps", value)


def _over_all(call: Call, terms: Term, reduction: int) -> Term:
    if reduction == _NONE:
        return terms
    return reduced(call, "mean" if reduction == _MEAN else "sum", _step(call, terms), None)


@rule("mse_loss")
def _squared_error(call: Call, x: Term, target: Term, reduction: int = _MEAN) -> Term:
    error = _step(call, x - target)
    return _over_all(call, error * error, reduction)


@rule("mse_loss_backward")
def _squared_error_backward(call: Call, dy: Term, x: Term, target: Term, reduction: int) -> Term:
    factor = _step(call, 2 / x.size if reduction == _MEAN else 2.0)
    return _step(call, factor * _step(call, x - target)) * dy


@rule("smooth_l1_loss", "huber_loss")
def _huber(call: Call, x: Term, target: Term, reduction: int = _MEAN, knee: float = 1) -> Term:
    error, at = pick("abs", _step(call, x - target)), _step(call, knee)
    if knee == 0:
        return _over_all(call, error, reduction)
    near, far = 0.5 * error * error, error - 0.5 * at
    if knee != 1 and call.name == "huber_loss":
        far = _step(call, far) * at
    elif knee != 1:
        near = _step(call, near) / at
    return _over_all(call, where(error < at, near, far), reduction)


@rule("smooth_l1_loss_backward", "huber_loss_backward")
def _huber_backward(
    call: Call, dy: Term, x: Term, target: Term, reduction: int, knee: float
) -> Term:
    error, at = _step(call, x - target), _step(call, knee)
    factor = _step(call, 1 / x.size if reduction == _MEAN else 1.0)
    inside, beyond = _step(call, factor * error) * dy, apply("sign", error) * factor * dy
    if knee != 1 and call.name == "huber_loss_backward":
        beyond = _step(call, beyond) * at
    elif knee != 1:
        inside = _step(call, inside) / at
    return where(pick("abs", error) < at, inside, beyond)


@rule("binary_cross_entropy_with_logits")
def _cross_entropy_of_logits(
    call: Call,
    x: Term,
    target: Term,
    weight: Term | None = None,
    pos_weight: Term | None = None,
    reduction: int = _MEAN,
) -> Term:
    surprise = _step(call, apply("softplus", -x))
    if pos_weight is not None:
        share = _step(call, _step(call, _step(call, pos_weight - 1) * target) + 1)
        surprise = _step(call, surprise * share)
    terms = _step(call, _step(call, 1 - target) * x) + surprise
    return _over_all(call, terms if weight is None else _step(call, terms) * weight, reduction)


def _labels(
    x: Term, target: Term, weight: Term | None, ignore_index: int
) -> tuple[Term, Term, Term]:
    """Whether each label counts, the label or else 0, and its weight, with the classes' axis."""
    target = shapes.reshape(target, shapes.kept_shape(x.shape, [min(1, x.rank - 1)]))
    counts = infix(target, "!=", ignore_index)
    label = where(counts, target, 0)
    return counts, label, where(counts, 1 if weight is None else shapes.take(weight, label), 0)


@rule("nll_loss_forward", "nll_loss2d_forward")
def _nll_loss(
    call: Call, x: Term, target: Term, weight: Term | None, reduction: int, ignore_index: int
) -> list[Term]:
    counts, label, share = _labels(x, target, weight, ignore_index)
    chosen = -shapes.gather(x, label, min(1, x.rank - 1))
    losses = where(counts, chosen if weight is None else chosen * share, 0.0)
    total_weight = reduced(call, "sum", share, None)
    if reduction == _NONE:
        return [losses, total_weight]
    total = reduced(call, "sum", losses, None)
    return [total / total_weight if reduction == _MEAN else total, total_weight]


@rule("nll_loss_backward", "nll_loss2d_backward")
def _nll_loss_backward(
    call: Call,
    dy: Term,
    x: Term,
    target: Term,
    weight: Term | None,
    reduction: int,
    ignore_index: int,
    total_weight: Term,
) -> Term:
    counts, label, share = _labels(x, target, weight, ignore_index)
    axis = min(1, x.rank - 1)
    dy = shapes.reshape(dy, label.shape) if reduction == _NONE else dy
    dy = dy / total_weight if reduction == _MEAN else dy
    is_label = infix(shapes.along(shapes.arange(x.shape[axis]), axis, x.rank), "==", label)
    return where(is_label & counts, -(dy if weight is None else dy * share), 0.0)
