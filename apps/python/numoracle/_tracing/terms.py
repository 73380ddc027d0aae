"""Expressions of the reference language, which know where eager PyTorch rounds.

A term may be *pending*: eager has rounded it to 16 bits, and its node is the value before that.
Arithmetic reads such a term through a site. Whatever only moves or picks elements commutes with
rounding and stays pending, so that a store can take the place of the site.
"""

import enum
import functools
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Union

import torch

from numoracle._tracing.formats import HALVES
from numoracle._tracing.places import Place
from numoracle._tracing.tape import Shape


class Untraceable(Exception):
    """A rule cannot say what this call of its operator computes. The message says why."""


class Domain(enum.IntEnum):
    TRUTH = 0
    INTEGER = 1
    REAL = 2

    @staticmethod
    def of(dtype: torch.dtype) -> "Domain":
        if dtype.is_floating_point:
            return Domain.REAL
        return Domain.TRUTH if dtype == torch.bool else Domain.INTEGER


class Binding(enum.IntEnum):
    """How tightly an expression holds together, as in Python."""

    LOOSE = 0  # Comparisons and bit operators, which always get brackets.
    SUM = 1
    PRODUCT = 2
    SIGN = 3
    POWER = 4
    ATOM = 5


@dataclass(frozen=True, eq=False)
class Site:
    format: str
    writer: Hashable
    reader: Hashable = None

    @property
    def key(self) -> Hashable:
        """It is equal for the sites that the turns of a loop make at one place."""
        return self.writer, self.reader


@dataclass(eq=False, slots=True)
class Node:
    form: str  # The text, with `{0}` for the first operand.
    operands: tuple["Node", ...]
    shape: Shape
    domain: Domain
    binding: Binding = Binding.ATOM
    needs: tuple[Binding, ...] = ()  # An operand that binds less than this gets brackets.
    is_rounded: bool = False  # Its value depends on how a kernel rounds.
    number: float | None = None  # Every element is this.
    site: Site | None = None
    place: Place | None = None
    fault: str | None = None  # It has no text, and this is the reason.


Number = bool | int | float
Operand = Union["Term", Number]


@dataclass(frozen=True, eq=False, slots=True)
class Term:
    node: Node
    held: str | None = None  # The narrow format that holds eager's value exactly.
    pending: Site | None = None
    is_weights: bool = False  # It is a softmax, which a kernel may round before normalising.

    @property
    def shape(self) -> Shape:
        return self.node.shape

    @property
    def rank(self) -> int:
        return len(self.node.shape)

    @property
    def size(self) -> int:
        return math.prod(self.node.shape)

    @property
    def domain(self) -> Domain:
        return self.node.domain

    def read(self) -> Node:
        """The value as arithmetic sees it."""
        if self.pending is None:
            return self.node
        form = f"site({{0}}, {self.pending.format})"
        return Node(form, (self.node,), self.shape, Domain.REAL, is_rounded=True, site=self.pending)

    def fits(self, format: str | None) -> bool:
        if format is None:
            return False
        if self.node.number is not None and self.pending is None:
            return _is_exact(self.node.number, format)
        return self.held == format or self.domain is Domain.TRUTH

    def rounded_at(self, site: Site) -> "Term":
        """This term as eager holds it in the site's format."""
        if self.fits(site.format):
            return replace(self, held=site.format)
        return Term(self.read(), site.format, site, self.is_weights)

    def __add__(self, other: Operand) -> "Term":
        return infix(self, "+", other)

    def __radd__(self, other: Operand) -> "Term":
        return infix(other, "+", self)

    def __sub__(self, other: Operand) -> "Term":
        return infix(self, "-", other)

    def __rsub__(self, other: Operand) -> "Term":
        return infix(other, "-", self)

    def __mul__(self, other: Operand) -> "Term":
        return infix(self, "*", other)

    def __rmul__(self, other: Operand) -> "Term":
        return infix(other, "*", self)

    def __truediv__(self, other: Operand) -> "Term":
        return infix(self, "/", other)

    def __rtruediv__(self, other: Operand) -> "Term":
        return infix(other, "/", self)

    def __lt__(self, other: Operand) -> "Term":
        return infix(self, "<", other)

    def __le__(self, other: Operand) -> "Term":
        return infix(self, "<=", other)

    def __gt__(self, other: Operand) -> "Term":
        return infix(self, ">", other)

    def __ge__(self, other: Operand) -> "Term":
        return infix(self, ">=", other)

    def __and__(self, other: Operand) -> "Term":
        return infix(self, "&", other)

    def __neg__(self) -> "Term":
        negated = picked("-{0}", [self], self.shape)
        negated.node.binding, negated.node.needs = Binding.SIGN, (Binding.ATOM,)
        negated.node.domain = max(self.domain, Domain.INTEGER)
        return negated

    def __invert__(self) -> "Term":
        node = computed("~{0}", [self], self.shape, self.domain).node
        node.binding, node.needs = Binding.SIGN, (Binding.ATOM,)
        return Term(node)


@functools.lru_cache(maxsize=1024)
def _is_exact(number: float, format: str) -> bool:
    dtype = next((dtype for dtype, name in HALVES.items() if name == format), None)
    if number == 0 or not math.isfinite(number):
        return True
    return dtype is not None and torch.tensor(float(number), dtype=dtype).item() == number


def listed(items: Sequence[Any]) -> str:
    return ", ".join(map(str, items))


def constant(number: Number, shape: Shape = ()) -> Term:
    if not isinstance(number, Number):
        raise Untraceable(f"it takes {number!r}, which is no real number")
    domain = {bool: Domain.TRUTH, int: Domain.INTEGER}.get(type(number), Domain.REAL)
    form = f"broadcast({number!r}, {listed(shape)})" if shape else repr(number)
    binding = Binding.SIGN if form.startswith("-") else Binding.ATOM
    return Term(Node(form, (), shape, domain, binding, number=number))


def term_of(operand: Operand) -> Term:
    return operand if isinstance(operand, Term) else constant(operand)


def unknown(reason: str, shape: Shape, domain: Domain) -> Term:
    """A value that is an error only if an output depends on it."""
    return Term(Node("", (), shape, domain, fault=reason))


def broadcast_shape(*shapes: Shape) -> Shape:
    rank = max(map(len, shapes))
    columns = zip(*((1,) * (rank - len(shape)) + shape for shape in shapes), strict=True)
    return tuple(next((size for size in column if size != 1), 1) for column in columns)


def computed(
    form: str, operands: Sequence[Operand], shape: Shape, domain: Domain = Domain.REAL
) -> Term:
    """Arithmetic, which reads each pending operand through its site."""
    nodes = tuple([term_of(operand).read() for operand in operands])
    is_rounded = domain is Domain.REAL or any(node.is_rounded for node in nodes)
    return Term(Node(form, nodes, shape, domain, is_rounded=is_rounded))


def picked(
    form: str, values: Sequence[Operand], shape: Shape, choosers: Sequence[Operand] = ()
) -> Term:
    """Elements of `values`, up to sign. In `form`, the `choosers` are numbered after them."""
    terms = [term_of(value) for value in values]
    held = next((term.held for term in terms if term.held), None)
    if not all(term.fits(held) for term in terms):
        held = None
    pending = next((term.pending for term in terms if term.pending), None) if held else None
    nodes = [term.node if held else term.read() for term in terms]
    domain = max(node.domain for node in nodes)
    nodes += [term_of(chooser).read() for chooser in choosers]
    node = Node(form, tuple(nodes), shape, domain, is_rounded=any(n.is_rounded for n in nodes))
    return Term(node, held, pending, any(term.is_weights for term in terms))


def call_form(name: str, count: int, *literals: Any, **options: Any) -> str:
    """The text of a call with `count` operands. Options that are None are left out."""
    named = [f"{key}={value}" for key, value in options.items() if value is not None]
    return f"{name}({listed([*(f'{{{i}}}' for i in range(count)), *literals, *named])})"


def _elementwise(operands: Sequence[Operand]) -> tuple[list[Term], Shape]:
    """The operands and their common shape. A filled tensor is a number, if that loses no axis."""
    terms = [term_of(operand) for operand in operands]
    shape = broadcast_shape(*(term.shape for term in terms))
    lean = [
        term if term.node.number is None else replace(term, node=constant(term.node.number).node)
        for term in terms
    ]
    return lean if broadcast_shape(*(term.shape for term in lean)) == shape else terms, shape


def apply(name: str, *operands: Operand, domain: Domain = Domain.REAL, **options: Any) -> Term:
    """A function of the language that works element by element."""
    terms, shape = _elementwise(operands)
    return computed(call_form(name, len(terms), **options), terms, shape, domain)


def pick(name: str, *operands: Operand) -> Term:
    """Like `apply`, for a function such as `maximum` that commutes with rounding."""
    terms, shape = _elementwise(operands)
    return picked(call_form(name, len(terms)), terms, shape)


def where(condition: Term, a: Operand, b: Operand) -> Term:
    terms, shape = _elementwise([a, b, truth(condition)])
    return picked("where({2}, {0}, {1})", terms[:2], shape, terms[2:])


_BINDINGS = {"+": Binding.SUM, "-": Binding.SUM, "**": Binding.POWER}
_BINDINGS.update(dict.fromkeys(("*", "/", "//", "%"), Binding.PRODUCT))


def infix(left: Operand, symbol: str, right: Operand) -> Term:
    terms, shape = _elementwise([left, right])
    domain = max(term.domain for term in terms)
    if symbol in ("<", "<=", ">", ">=", "==", "!="):
        domain = Domain.TRUTH
    elif symbol in ("/", "**"):
        domain = Domain.REAL
    elif symbol not in ("&", "|", "^"):
        domain = max(domain, Domain.INTEGER)
    node = computed(f"{{0}} {symbol} {{1}}", terms, shape, domain).node
    node.binding = _BINDINGS.get(symbol, Binding.LOOSE)
    if node.binding is Binding.POWER:
        node.needs = (Binding.ATOM, Binding.ATOM)
    else:
        node.needs = (max(node.binding, Binding.SUM), Binding(node.binding + 1))
    return Term(node)


def truth(x: Operand) -> Term:
    x = term_of(x)
    return x if x.domain is Domain.TRUTH else infix(x, "!=", 0)


def marked(name: str, x: Term, format: str, domain: Domain = Domain.REAL, **options: Any) -> Term:
    """One of the language's marks that take a format, such as `cast`."""
    return computed(call_form(name, 1, format, **options), [x], x.shape, domain)
