"""Turns a PyTorch function into a reference. Only this subpackage needs PyTorch.

`recorder` runs the function and keeps a `tape` of its operators. `translate` hands each step of the
tape to its rule in `operators`, which builds `terms` of the reference language, and `text` prints
those. `session` joins the stages, and remembers the text of each tape that it has seen.
"""

from numoracle._tracing import actuals
from numoracle._tracing.arguments import Arguments, parameters_of
from numoracle._tracing.gradients import Backward
from numoracle._tracing.operators.rule import Options
from numoracle._tracing.session import Run, Written, formats_of, record, written

__all__ = [
    "Arguments",
    "Backward",
    "Options",
    "Run",
    "Written",
    "actuals",
    "formats_of",
    "parameters_of",
    "record",
    "written",
]
