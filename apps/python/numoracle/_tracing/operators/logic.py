"""Comparisons, choices, and operators on truth values and bits."""

import torch

from numoracle._tracing.formats import FORMATS
from numoracle._tracing.operators.rule import Call, rule
from numoracle._tracing.terms import Domain, Operand, Term, apply, infix, marked, truth, where

_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_CONNECTIVES = {"and": "&", "or": "|", "xor": "^"}


@rule(*_COMPARISONS)
def _compare(call: Call, a: Term, b: Operand) -> Term:
    return infix(call.promoted(a), _COMPARISONS[call.name], call.promoted(b, "compared_number"))


@rule("logical_and", "logical_or", "logical_xor")
def _logical(call: Call, a: Term, b: Term) -> Term:
    return infix(truth(a), _CONNECTIVES[call.name.removeprefix("logical_")], truth(b))


@rule("logical_not")
def _logical_not(call: Call, x: Term) -> Term:
    return ~truth(x)


@rule("bitwise_and", "bitwise_or", "bitwise_xor")
def _bitwise(call: Call, a: Operand, b: Operand) -> Term:
    return infix(a, _CONNECTIVES[call.name.removeprefix("bitwise_")], b)


@rule("bitwise_not")
def _bitwise_not(call: Call, x: Term) -> Term:
    return 255 - x if call.dtype == torch.uint8 else ~x


@rule("lshift", "bitwise_left_shift")
def _shift_left(call: Call, x: Operand, count: Operand) -> Term:
    return marked("wrap", infix(x, "<<", count), FORMATS[call.dtype], Domain.INTEGER)


@rule("rshift", "bitwise_right_shift")
def _shift_right(call: Call, x: Operand, count: Operand) -> Term:
    return infix(x, ">>", count)


@rule("isnan", "isinf")
def _classify(call: Call, x: Term) -> Term:
    return apply(call.name, x, domain=Domain.TRUTH)


@rule("where")
def _where(call: Call, condition: Term, a: Operand, b: Operand) -> Term:
    return where(condition, a, b)


@rule("masked_fill")
def _masked_fill(call: Call, x: Term, mask: Term, value: Operand) -> Term:
    return where(mask, value if isinstance(value, Term) else call.number(value), x)
