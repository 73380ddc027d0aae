"""Follows a tape step by step, and gives the terms of its outputs."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from numoracle._tracing import bits, decompose, shapes
from numoracle._tracing.buffers import Buffer
from numoracle._tracing.formats import FORMATS, HALVES
from numoracle._tracing.operators import COMPLEX_RULES, RULES
from numoracle._tracing.operators.creation import UNWRITTEN
from numoracle._tracing.operators.rule import Call, Options
from numoracle._tracing.places import Place
from numoracle._tracing.tape import Step, Tape, View, views_in
from numoracle._tracing.terms import (
    Domain,
    Node,
    Site,
    Term,
    Untraceable,
    computed,
    marked,
    term_of,
    truth,
    unknown,
)

_FILLS_ITS_FIRST = re.compile("scatter|index_(put|copy|fill)")


@dataclass(frozen=True)
class Store:
    """An output of the reference. Its node stands for the value that the kernel stored."""

    name: str
    format: str
    node: Node


@dataclass(frozen=True)
class Frozen:
    """A value that the text takes as it was in the traced run."""

    sentence: str
    is_rounded: bool  # A correct kernel may have found another value.


@dataclass
class Translation:
    inputs: dict[int, Node] = field(default_factory=dict)  # By buffer.
    stores: list[Store] = field(default_factory=list)
    frozen: list[Frozen] = field(default_factory=list)


def _narrow_format(dtype: torch.dtype) -> str | None:
    return FORMATS.get(dtype) if dtype.is_floating_point and dtype.itemsize <= 2 else None


def _claim(node: Node, place: Place) -> None:
    """Gives a place to the nodes that have none yet, which are those of the latest step."""
    left = [node]
    while left:
        node = left.pop()
        if node.place is None:
            node.place = place
            left += node.operands


def _describe(step: Step) -> str:
    name = step.overload.name() if step.overload else step.name
    source = f"\n  {step.place.source}" if step.place.source else ""
    gradient = ", in the gradient of this line," if step.place.backward else ""
    return f"{step.place}: the operator {name}{gradient} cannot be traced: {{}}{source}"


class _Translator:
    def __init__(
        self,
        tape: Tape,
        options: Options,
        formats: Mapping[str, str],
        within: tuple[Any, ...] = (),
    ) -> None:
        self.result = Translation()
        self._tape = tape
        self._options = options
        self._formats = formats
        self._within = within  # The operators whose decompositions this tape is part of.
        self._buffers: dict[int, Buffer] = {}
        types = (tape.buffers[leaf.buffer].dtype for leaf in tape.leaves)
        self._narrow = next((HALVES[dtype] for dtype in types if dtype in HALVES), None)
        self._saved: dict[Node, Site] = {}  # Wide values that the forward pass casts to 16 bits.
        self._unwritten: dict[int, Place] = {}  # What `torch.empty` made and nothing has filled.

    def declare_inputs(self) -> None:
        for leaf in self._tape.leaves:
            layout = self._tape.buffers[leaf.buffer]
            domain = Domain.of(layout.dtype)
            if layout.dtype in FORMATS:
                node = Node(leaf.name, (), layout.shape or (1,), domain, place=Place())
                self.result.inputs[leaf.buffer] = node
                value = shapes.reshape(Term(node, _narrow_format(layout.dtype)), layout.shape)
            else:
                reason = f"{leaf.name} is {layout.dtype}, which the reference language lacks"
                value = unknown(reason, layout.shape, domain)
            self._buffers[leaf.buffer] = Buffer(layout, value)
            if leaf.kind == "bits":
                sentence = (
                    f"{leaf.name}, an input read as another type, is fixed at its traced value"
                )
                self.result.frozen.append(Frozen(sentence, is_rounded=False))

    def run(self) -> None:
        for step in self._tape.steps:
            if step.name == "frozen":
                self._note_frozen(step)
            elif step.name == "tap":
                self._tap(step)
            else:
                self._compute(step)

    def store(self, name: str, view: View, place: Place) -> Node:
        format = self._formats[name]
        term = self._read(view, (name,), place)
        value = term.node if term.held == format else term.read()
        node = Node("{0}", (value,), view.shape, value.domain, is_rounded=True)
        _claim(node, value.place or term.node.place or place)
        self.result.stores.append(Store(name, format, node))
        return node

    def _read(self, view: View, reader: Hashable, place: Place) -> Term:
        """A view's value, with a site of this reader's own if it is pending."""
        layout = self._tape.buffers[view.buffer]
        if view.buffer in self._unwritten and 0 not in view.shape:
            reason = (
                f"{self._unwritten[view.buffer]}: this empty tensor depends on no input. If Triton"
                " or an extension fills it, numoracle cannot see that; write that part in PyTorch"
            )
            return unknown(reason, view.shape, Domain.of(view.dtype))
        if view.dtype != layout.dtype and bits.are_alike(layout.dtype, view.dtype):
            own = self._buffers[view.buffer].read(view)
            return bits.reinterpreted(own, layout.dtype, view.dtype)
        if view.dtype != layout.dtype:
            reason = f"{place}: the bits of a computed {layout.dtype} are read as {view.dtype}"
            return unknown(f"{reason}, which cannot be traced", view.shape, Domain.of(view.dtype))
        term = self._buffers[view.buffer].read(view)
        if term.pending is not None and not self._within:
            term = replace(term, pending=replace(term.pending, reader=reader))
        elif place.backward and (site := self._saved.get(shapes.unmoved(term.node))):
            # Autograd keeps the wide value, where a kernel has only what it stored.
            term = Term(term.rounded_at(replace(site)).read())
        if view.is_conjugate:
            term = shapes.concat(
                [shapes.narrow(term, -1, 0, 1), -shapes.narrow(term, -1, 1, 2)], axis=-1
            )
        return term

    def _write(self, view: View, value: Term) -> None:
        layout = self._tape.buffers[view.buffer]
        if view.buffer not in self._buffers:
            self._buffers[view.buffer] = Buffer(layout, shapes.broadcast(0, layout.shape))
        if view.dtype != layout.dtype and bits.are_alike(layout.dtype, view.dtype):
            value = bits.reinterpreted(value, view.dtype, layout.dtype)
        elif view.dtype != layout.dtype:
            reason = f"the bits of a {layout.dtype} are written as {view.dtype}"
            view, value = layout, unknown(reason, layout.shape, Domain.of(layout.dtype))
        self._buffers[view.buffer].write(view, value)
        self._unwritten.pop(view.buffer, None)

    def _compute(self, step: Step) -> None:
        key = (step.place, step.name)
        views = views_in((step.args, step.kwargs))
        if _FILLS_ITS_FIRST.search(step.name):
            self._unwritten.pop(views[0].buffer, None)
        terms = {
            view: self._read(view, (key, index), step.place)
            for index, view in enumerate(dict.fromkeys(views))
        }
        targets = (*step.results, *step.overwritten)
        reason = "its rule does not give this one of its results"
        try:
            values = self._apply(step, terms)
        except Untraceable as error:
            values, reason = [], str(error)
        for index, view in enumerate(targets):
            if view is None:
                continue
            value = values[index] if index < len(values) else None
            if value is None:
                fault = _describe(step).replace("{}", reason, 1)
                term = unknown(fault, view.shape, Domain.of(view.dtype))
            else:
                term = self._as_held(term_of(value), view, (key, index))
            if term.pending and step.name in ("_to_copy", "copy") and not step.place.backward:
                self._saved.update(dict.fromkeys(shapes.sources(term.node), term.pending))
            _claim(term.node, step.place)
            self._write(view, term)
        if step.name in UNWRITTEN and step.results[0]:
            self._unwritten[step.results[0].buffer] = step.place

    def _apply(self, step: Step, terms: Mapping[View, Term]) -> Sequence[Any]:
        def operand(value: Any) -> Any:
            if isinstance(value, View):
                return terms[value]
            return tuple(map(operand, value)) if type(value) is tuple else value

        is_complex = any(view and view.is_complex for view in (*terms, *step.results))
        rule = (COMPLEX_RULES if is_complex else RULES).get(step.name)
        if rule is None and is_complex:
            raise Untraceable("it has no rule for complex numbers")
        if rule is None:
            return self._decomposed(step, terms)
        call = Call(step, self._options, self._tape.device, self._narrow)
        value = rule(call, *operand(step.args), **{key: operand(v) for key, v in step.kwargs})
        values = list(value) if isinstance(value, list | tuple) else [value]
        values += [None] * (len(step.results) - len(values))
        return values[: len(step.results)] + call.overwritten

    def _decomposed(self, step: Step, terms: Mapping[View, Term]) -> list[Term | None]:
        if step.overload in self._within:
            raise Untraceable("it has no rule")
        tape, returned = decompose.recorded(step, list(terms))
        inner = _Translator(tape, self._options, {}, (*self._within, step.overload))
        inner.declare_inputs()
        for leaf, term in zip(tape.leaves, terms.values(), strict=True):
            inner._buffers[leaf.buffer] = Buffer(tape.buffers[leaf.buffer], term)
        inner.run()
        values = [view and inner._read(view, None, step.place) for view in returned]
        return [value or None for value in values]

    @staticmethod
    def _as_held(term: Term, view: View, key: Hashable) -> Term:
        """A rule's result, in the shape and the type that the operator gave it."""
        same_size = term.size == math.prod(view.shape)
        term = shapes.reshape(term, view.shape) if same_size else shapes.broadcast(term, view.shape)
        if view.dtype in HALVES:
            return term.rounded_at(Site(HALVES[view.dtype], key))
        if view.dtype == torch.bool:
            return truth(term)
        if term.domain is Domain.REAL and not view.dtype.is_floating_point:
            return marked("cast", term, "i64", Domain.INTEGER, round="zero")
        return term

    def _tap(self, step: Step) -> None:
        name, view = step.args
        format = self._formats[name]
        pending = self._read(view, None, step.place).pending
        node = self.store(name, view, step.place)
        stored = computed("stored({0})", [Term(node)], view.shape, node.domain).node
        stored.place = node.place
        term = Term(stored, format if format in HALVES.values() else None)
        self._write(view, term.rounded_at(pending) if pending else term)

    def _note_frozen(self, step: Step) -> None:
        terms = [self._read(view, None, step.place) for view in views_in(step.args)]
        sentence = f"{step.place}: the result of `{step.args[0]}` is fixed at its traced value"
        frozen = Frozen(sentence, any(term.read().is_rounded for term in terms))
        if any(map(_reads_an_input, terms)) and frozen not in self.result.frozen:
            self.result.frozen.append(frozen)


def _reads_an_input(term: Term) -> bool:
    left = [term.node]
    seen: set[Node] = set()
    while left:
        node = left.pop()
        if node.fault or (node.form.isidentifier() and node.number is None):
            return True
        left += set(node.operands) - seen
        seen.update(node.operands)
    return False


def translate(tape: Tape, options: Options, formats: Mapping[str, str]) -> Translation:
    """`formats` has the format of each tap and of each output that is wanted."""
    translator = _Translator(tape, options, formats)
    translator.declare_inputs()
    translator.run()
    for output in tape.outputs:
        if output.name in formats:
            translator.store(output.name, output.view, Place())
    return translator.result
