"""A tensor's bits, read as another type of the same size, as `x.view(torch.int32)` does."""

import torch

from numoracle._tracing.formats import FORMATS
from numoracle._tracing.terms import Domain, Term, infix, marked, truth


def are_alike(a: torch.dtype, b: torch.dtype) -> bool:
    """The language's integers are exact to 53 bits, so it cannot hold a word of 64."""
    return bool(a == b or (a in FORMATS and b in FORMATS and a.itemsize == b.itemsize <= 4))


def reinterpreted(x: Term, source: torch.dtype, target: torch.dtype) -> Term:
    if source.is_floating_point:  # This always rounds, so a pending site has no choice left.
        x = marked("to_bits", Term(x.node), FORMATS[source], Domain.INTEGER)
    if target.is_floating_point:
        held = FORMATS[target] if target.itemsize <= 2 else None
        return Term(marked("from_bits", x, FORMATS[target]).node, held)
    if target == torch.bool:
        return truth(x)
    if target.itemsize != 2:
        return marked("wrap", x, FORMATS[target], Domain.INTEGER)
    sign = 0x8000 if target.is_signed else 0
    return infix(x + sign, "&", 0xFFFF) - sign
