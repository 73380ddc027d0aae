"""Losses."""

from numoracle._tracing import shapes
from numoracle._tracing.operators.reductions import reduced
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.terms import Term, infix, pick, where

_NONE, _MEAN, _SUM = range(3)  # PyTorch's values of `reduction`.


def _over_all(call: Call, terms: Term, reduction: int) -> Term:
    if reduction == _NONE:
        return terms
    name = "mean" if reduction == _MEAN else "sum"
    return reduced(call, name, call.hidden("loss_terms", terms), None)


@rule("mse_loss")
def _squared_error(call: Call, x: Term, target: Term, reduction: int = _MEAN) -> Term:
    error = call.hidden("loss_terms", x - target)
    return _over_all(call, error * error, reduction)


@rule("smooth_l1_loss", "huber_loss")
def _huber(call: Call, x: Term, target: Term, reduction: int = _MEAN, knee: float = 1) -> Term:
    error = pick("abs", call.hidden("loss_terms", x - target))
    if knee == 0:
        return _over_all(call, error, reduction)
    near, far = 0.5 * error * error, error - 0.5 * knee
    near, far = (near / knee, far) if call.name == "smooth_l1_loss" else (near, far * knee)
    return _over_all(call, where(error < knee, near, far), reduction)


def _labels(
    x: Term, target: Term, weight: Term | None, ignore_index: int
) -> tuple[Term, Term, Term]:
    """Whether each label counts, the label or else 0, and its weight. They keep the classes' axis."""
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
