"""The table of rules, and what a rule may ask about the call that it translates."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import torch

from numoracle._native import InputError
from numoracle._tracing import hidden
from numoracle._tracing.formats import HALVES
from numoracle._tracing.tape import Shape, Step, View, views_in
from numoracle._tracing.terms import Number, Operand, Site, Term, term_of

Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[str, Callable[..., Any]] = {}
COMPLEX_RULES: dict[str, Callable[..., Any]] = {}


def rule(*names: str, table: dict[str, Callable[..., Any]] = RULES) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        assert not table.keys() & names, f"one of {names} has two rules"
        table.update(dict.fromkeys(names, function))
        return function

    return register


class Options(NamedTuple):
    """What the user says about the kernel, beyond what the function does."""

    order: str = "any"
    depth: int | None = None
    tf32: bool | None = None  # None leaves it to PyTorch's flags.
    fast_tanh: bool = False
    # These two are no user's. They are liberties that a check tries before it rejects a kernel.
    contracted_products: bool = False
    narrow_products: bool = False

    @staticmethod
    def checked(given: Mapping[str, Any]) -> "Options":
        options = Options(**{name: value for name, value in given.items() if value is not None})
        if options.order not in ("any", "contiguous"):
            raise InputError(f"order must be 'any' or 'contiguous', not {options.order!r}")
        if options.depth is not None and (type(options.depth) is not int or options.depth < 1):
            raise InputError(f"depth must be a whole number of at least 1, not {options.depth!r}")
        for name in ("tf32", "fast_tanh"):
            if getattr(options, name) not in (None, False, True):
                raise InputError(f"{name} must be True or False, not {getattr(options, name)!r}")
        return options


class Call:
    def __init__(self, step: Step, options: Options, device: str, narrow: str | None) -> None:
        self.narrow = narrow  # The 16-bit format among the reference's inputs, if there is one.
        self.step = step
        self.options = options
        self.overwritten: list[Term | None] = []  # A rule adds the values of `step.overwritten`.
        self._device = device
        self._sites = 0

    @property
    def name(self) -> str:
        return self.step.name

    @property
    def result(self) -> View:
        return next(view for view in self.step.results if view)

    @property
    def shape(self) -> Shape:
        return self.result.shape

    @property
    def dtype(self) -> torch.dtype:
        return self.result.dtype

    @property
    def uses_tf32(self) -> bool:
        return self.step.tf32 if self.options.tf32 is None else self.options.tf32

    def number(self, value: Number) -> Number:
        """A Python number as an element of the result. PyTorch passes most as floats."""
        if self.dtype.is_floating_point:
            return float(value)
        return bool(value) if self.dtype == torch.bool else int(value)

    def hides(self, name: str) -> bool:
        """Whether this call has the hidden rounding `name`."""
        return self._half() is not None and hidden.is_site(name, self._device)

    def hidden(self, name: str, operand: Operand) -> Term:
        """`operand`, with a site if PyTorch rounds it inside this operator."""
        term, format = term_of(operand), self._half()
        if format is None or not self.hides(name):
            return term
        self._sites += 1
        return term.rounded_at(Site(format, (self.step.place, self.name, name, self._sites)))

    def promoted(self, operand: Operand, number_rounding: str | None = None) -> Term:
        """An operand as the operator reads it. Most keep a Python number in f32."""
        if isinstance(operand, Term):
            is_number = operand.rank == 0 and self._device == "cpu" and self.name in ("mul", "div")
            return operand if is_number else self.hidden("promoted_operand", operand)
        return self.hidden(number_rounding, operand) if number_rounding else term_of(operand)

    def _half(self) -> str | None:
        """The 16-bit format that the operator works in."""
        if self.dtype != torch.bool:
            return HALVES.get(self.dtype)
        operands = views_in(self.step.args)
        types = {view.dtype for view in operands if view.shape} or {v.dtype for v in operands}
        return HALVES.get(types.pop()) if len(types) == 1 else None
