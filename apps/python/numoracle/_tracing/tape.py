"""What one run of a function did, without the values of its tensors.

A tape is hashable, and the text of a reference depends on nothing else but its options. So two runs
with equal tapes share a text, and no change of a closure, a flag or a branch can go unnoticed.
"""

from typing import Any, Literal, NamedTuple

import torch

from numoracle._tracing.places import Place

Shape = tuple[int, ...]
# `state` is a module's or a closure's, `frozen` is what PyTorch made of the traced data, and `bits`
# is another leaf's memory, read as a type of another size.
LeafKind = Literal["argument", "state", "frozen", "bits"]


class View(NamedTuple):
    """A tensor, as a strided part of a buffer. A complex one has a last axis of two reals."""

    buffer: int
    dtype: torch.dtype
    shape: Shape
    strides: Shape
    offset: int
    is_complex: bool = False
    is_conjugate: bool = False


class Leaf(NamedTuple):
    """A buffer that no step computes, so that the reference takes it as an input."""

    name: str
    buffer: int
    kind: LeafKind


class Step(NamedTuple):
    """One call of an operator. Its tensors are views, and its lists are tuples."""

    name: str  # Without the underscore of an operator that works in place.
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...]
    results: tuple[View | None, ...]
    place: Place
    overload: Any = None  # PyTorch's operator, unless the recorder made the step up.
    overwritten: tuple[View, ...] = ()  # The arguments that it changes besides its results.
    tf32: bool = False  # PyTorch's flags let it use TF32.


class Output(NamedTuple):
    name: str
    view: View


class Tape(NamedTuple):
    title: str
    device: str
    buffers: tuple[View, ...]  # The dense layout of each buffer.
    leaves: tuple[Leaf, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Output, ...]


def views_in(value: Any) -> list[View]:
    if isinstance(value, View):
        return [value]
    return [view for item in value for view in views_in(item)] if type(value) is tuple else []
