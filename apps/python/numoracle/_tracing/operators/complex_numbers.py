"""The complex arithmetic of rotary embeddings. A complex term has a last axis of two reals."""

from typing import Any

from numoracle._tracing import shapes
from numoracle._tracing.operators.rule import COMPLEX_RULES, Call, rule
from numoracle._tracing.tape import View
from numoracle._tracing.terms import Term, apply, broadcast_shape, constant, infix, term_of


def _parts(call: Call, position: int, operand: Any) -> tuple[Term, Term | None]:
    """The real and the imaginary part of an argument. A real one has no second."""
    given = call.step.args[position]
    if isinstance(given, complex):
        return constant(given.real), constant(given.imag)
    if not (isinstance(given, View) and given.is_complex):
        return term_of(operand), None
    real, imaginary = (shapes.narrow(operand, -1, i, i + 1) for i in (0, 1))
    return shapes.reshape(real, operand.shape[:-1]), shapes.reshape(imaginary, operand.shape[:-1])


def _joined(real: Term, imaginary: Term | None) -> Term:
    parts = [real, imaginary or constant(0.0)]
    shape = broadcast_shape(*(part.shape for part in parts))
    return shapes.concat(
        [shapes.reshape(shapes.broadcast(x, shape), (*shape, 1)) for x in parts], -1
    )


@rule("complex", table=COMPLEX_RULES)
def _complex(call: Call, real: Term, imaginary: Term) -> Term:
    return _joined(real, imaginary)


@rule("polar", table=COMPLEX_RULES)
def _polar(call: Call, radius: Term, angle: Term) -> Term:
    return _joined(radius * apply("cos", angle), radius * apply("sin", angle))


@rule("clone", "_to_copy", table=COMPLEX_RULES)
def _copy(call: Call, x: Term, **options: Any) -> Term:
    real, imaginary = _parts(call, 0, x)
    if call.result.is_complex:
        return _joined(real, None) if imaginary is None else x
    return real


@rule("mul", table=COMPLEX_RULES)
def _mul(call: Call, x: Any, y: Any) -> Term:
    (a, b), (c, d) = _parts(call, 0, x), _parts(call, 1, y)
    if b is None or d is None:
        return _joined(a * c, a * d if d is not None else b and b * c)
    return _joined(a * c - b * d, a * d + b * c)


@rule("add", "sub", table=COMPLEX_RULES)
def _add(call: Call, x: Any, y: Any, alpha: float = 1) -> Term:
    symbol = "+" if call.name == "add" else "-"
    other = _joined(*_parts(call, 1, y))
    return infix(_joined(*_parts(call, 0, x)), symbol, other if alpha == 1 else other * alpha)
