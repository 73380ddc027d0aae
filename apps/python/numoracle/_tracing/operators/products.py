"""Matrix products."""

from typing import Any

from numoracle._tracing import shapes
from numoracle._tracing.formats import HALVES
from numoracle._tracing.operators.arithmetic import scaled
from numoracle._tracing.operators.reductions import reduced
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.terms import (
    Domain,
    Term,
    Untraceable,
    broadcast_shape,
    call_form,
    computed,
    marked,
)


def allowed(x: Term, format: str | None) -> Term:
    """A value that a kernel may round at any scale, as it does a softmax before normalising it."""
    if format not in HALVES.values():
        return x
    assert format is not None
    return Term(marked("allow", Term(x.node), format).node, held=format)


def unit_options(call: Call, a: Term, b: Term) -> dict[str, Any]:
    """Tensor cores take operands of 16 bits or fewer, and f32 only as TF32."""
    is_narrow = all(x.held or x.fits(a.held or b.held) for x in (a, b))
    is_real = Domain.REAL in (a.domain, b.domain)
    return {
        "unit": "tensor_core" if is_real and (is_narrow or call.uses_tf32) else None,
        "order": None if call.options.order == "any" else call.options.order,
    }


def matmul(call: Call, a: Term, b: Term, init: Term | None = None) -> Term:
    if a.is_weights:
        a = allowed(a, a.held or b.held)
    elif b.is_weights:
        b = allowed(b, b.held or a.held)
    if call.options.narrow_products and (narrow := call.narrow):
        a, b = (x if x.held or x.domain is not Domain.REAL else allowed(x, narrow) for x in (a, b))
        if init is not None:
            return allowed(matmul(call, a, b), narrow) + init
    shape = (*broadcast_shape(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    start = None if init is None else "{2}"
    form = call_form("matmul", 2, init=start, **unit_options(call, a, b))
    return computed(form, [a, b] if init is None else [a, b, init], shape, max(a.domain, b.domain))


@rule("mm", "bmm", "_int_mm")
def _mm(call: Call, a: Term, b: Term, out_dtype: Any = None) -> Term:
    return matmul(call, a, b)


@rule("addmm", "baddbmm")
def _addmm(
    call: Call, x: Term, a: Term, b: Term, out_dtype: Any = None, beta: float = 1, alpha: float = 1
) -> Term:
    if beta == 0:
        return scaled(matmul(call, a, b), alpha)
    if alpha == 1:
        return matmul(call, a, b, scaled(x, beta))
    return matmul(call, a, b) * alpha + scaled(x, beta)


@rule("mv")
def _mv(call: Call, a: Term, v: Term) -> Term:
    return matmul(call, a, shapes.reshape(v, (v.size, 1)))


@rule("addmv")
def _addmv(call: Call, x: Term, a: Term, v: Term, beta: float = 1, alpha: float = 1) -> Term:
    x, v = (shapes.reshape(vector, (vector.size, 1)) for vector in (x, v))
    return _addmm(call, x, a, v, beta=beta, alpha=alpha)


@rule("dot", "vdot")
def _dot(call: Call, a: Term, b: Term) -> Term:
    return reduced(call, "sum", a * b, 0)


@rule("linalg_solve_triangular")
def _solve_triangular(
    call: Call, a: Term, b: Term, upper: bool, left: bool = True, unitriangular: bool = False
) -> Term:
    """By substitution, one row after another."""
    if not left:
        a, b, upper = shapes.transpose(a), shapes.transpose(b), not upper
    b = shapes.broadcast(b, (*call.shape[:-2], *b.shape[-2:]))
    count = a.shape[-1]
    solved = shapes.narrow(b, -2, 0, 0)
    for i in reversed(range(count)) if upper else range(count):
        row, x = shapes.narrow(a, -2, i, i + 1), shapes.narrow(b, -2, i, i + 1)
        if solved.size:
            known = shapes.narrow(row, -1, *((i + 1, count) if upper else (0, i)))
            x = matmul(call, -known, solved, x)
        x = x if unitriangular else x / shapes.narrow(row, -1, i, i + 1)
        solved = shapes.concat([x, solved] if upper else [solved, x], -2)
    return solved if left else shapes.transpose(solved)


@rule("_scaled_mm")
def _scaled_mm(
    call: Call, a: Term, b: Term, a_scale: Term, b_scale: Term, bias: Term | None = None, *rest: Any
) -> Term:
    if a_scale.size not in (1, a.shape[0]) or b_scale.size not in (1, b.shape[1]):
        raise Untraceable("scales by block have no rule; multiply the operands by them instead")
    rows, columns = shapes.reshape(a_scale, (a_scale.size, 1)), shapes.flatten(b_scale)
    product = matmul(call, a, b) * rows * columns
    return product if bias is None else product + bias
