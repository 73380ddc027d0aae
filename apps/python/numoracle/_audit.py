"""What a tolerance lets through."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from numoracle._given import Reference, in_order, set_options, sort_out
from numoracle._native import InputError
from numoracle._request import Request


@dataclass(frozen=True)
class SeededFault:
    kind: Literal["zeros", "truncating_store", "lost_tail", "narrow_intermediate"]
    description: str
    passes_tolerance: bool
    rejected: bool  # By the oracle.


@dataclass(frozen=True)
class Audit:
    faults: tuple[SeededFault, ...]
    text: str

    @property
    def missed(self) -> tuple[SeededFault, ...]:
        """The faults that the tolerance lets through."""
        return tuple(fault for fault in self.faults if fault.passes_tolerance)

    def __str__(self) -> str:
        return self.text


def audit(
    reference: Reference,
    values: Any = None,
    /,
    *args: Any,
    actual: Any = None,
    atol: float | None = None,
    rtol: float | None = None,
    **named: Any,
) -> Audit:
    """Seeds common faults into the reference, and says which pass the tolerance on these inputs.

    Without `atol` and `rtol`, the tolerance is that of `torch.testing.assert_close`. No kernel runs
    and no output is needed. The other arguments are those of `check`.
    """
    if atol is None and rtol is None:
        tolerance = {}
    elif atol is None or rtol is None:
        raise InputError("give both atol and rtol, or neither")
    elif not (0 <= atol < math.inf and 0 <= rtol < math.inf):
        raise InputError(f"atol and rtol must be finite and at least 0, but are {atol} and {rtol}")
    else:
        tolerance = {"atol": float(atol), "rtol": float(rtol)}
    options = set_options(actual=actual, atol=atol, rtol=rtol)
    given = sort_out(reference, in_order(values, args), named, options, needs_outputs=False)
    reply = Request(given.location, given.values).send("audit", **tolerance).result
    return Audit(tuple(SeededFault(**fault) for fault in reply["details"]["faults"]), reply["text"])
