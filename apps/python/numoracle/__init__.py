"""Check a kernel's outputs against a precision-annotated reference, with no tolerance to tune."""

from numoracle._audit import Audit, SeededFault, audit
from numoracle._check import (
    Inconclusive,
    Rejected,
    Result,
    WideRegionsWarning,
    assert_conforms,
    check,
)
from numoracle._emulate import Emulation, emulate
from numoracle._inputs import GroupDoesNotApply, input_groups, make_inputs
from numoracle._native import InputError
from numoracle._wrapper import checked, snapshot

__all__ = [
    "Audit",
    "Emulation",
    "GroupDoesNotApply",
    "Inconclusive",
    "InputError",
    "Rejected",
    "Result",
    "SeededFault",
    "WideRegionsWarning",
    "assert_conforms",
    "audit",
    "check",
    "checked",
    "emulate",
    "input_groups",
    "make_inputs",
    "snapshot",
]
