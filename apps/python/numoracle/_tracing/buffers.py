"""The contents of a buffer as a term, read and written through strided views."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from numoracle._tracing import shapes
from numoracle._tracing.tape import Shape, View
from numoracle._tracing.terms import Operand, Term, call_form, term_of

_Axis = tuple[int, int]  # A size and a stride.


class _Box(NamedTuple):
    """The elements of a view, as a range of each axis once the buffer is reshaped to `extents`."""

    extents: Shape
    ranges: tuple[range, ...]

    @property
    def shape(self) -> Shape:
        return tuple(map(len, self.ranges))

    @property
    def corner(self) -> Shape:
        return tuple(chosen.start for chosen in self.ranges)


def _memory_order(view: View) -> list[int]:
    """The axes from the widest stride down. Those that go nowhere keep their places."""
    moving = [a for a, size in enumerate(view.shape) if size > 1 and view.strides[a] > 0]
    ordered = iter(sorted(moving, key=lambda axis: -view.strides[axis]))
    return [next(ordered) if axis in moving else axis for axis in range(len(view.shape))]


def _merged(axes: Sequence[_Axis]) -> list[_Axis]:
    result: list[_Axis] = []
    for size, stride in axes:
        outer = result.pop()[0] if result and result[-1][1] == size * stride else 1
        result.append((outer * size, stride))
    return result


def _extents_for(total: int, axes: Sequence[_Axis]) -> Shape:
    """A shape of `total` elements in which each of these strides runs along an axis of its own."""
    units = [*itertools.accumulate((stride for _, stride in axes), math.gcd, initial=total), 1]
    return tuple(a // b for a, b in itertools.pairwise(units) if a != b)


def _box_in(extents: Shape, axes: Sequence[_Axis], offset: int) -> _Box | None:
    left, ranges, unit = list(axes), [], math.prod(extents)
    for extent in extents:
        unit //= extent
        start, offset = divmod(offset, unit)
        size, step = 1, 1
        if left and left[0][1] >= unit and extent > 1:
            size, stride = left.pop(0)
            step, rest = divmod(stride, unit)
            if rest or start + (size - 1) * step >= extent:
                return None
        ranges.append(range(start, start + (size - 1) * step + 1, step))
    return None if left else _Box(extents, tuple(ranges))


def _without_steps(box: _Box) -> _Box | None:
    """The same elements with each stepped axis split in two, so that every range is a run."""
    extents, ranges = [], []
    for extent, chosen in zip(*box, strict=True):
        if extent % chosen.step:
            return None
        start, phase = divmod(chosen.start, chosen.step)
        extents.append(extent // chosen.step)
        ranges.append(range(start, start + len(chosen)))
        if chosen.step > 1:
            extents.append(chosen.step)
            ranges.append(range(phase, phase + 1))
    return _Box(tuple(extents), tuple(ranges))


def _assembled(base: Term, cells: Sequence[tuple[Shape, Term]], axis: int = 0) -> Term:
    """`base` with equally shaped cells put in. They come sorted by their corners."""
    if axis == base.rank:
        return cells[0][1]
    length, parts, done = cells[0][1].shape[axis], [], 0
    for start, group in itertools.groupby(cells, key=lambda cell: cell[0][axis]):
        row = shapes.narrow(base, axis, start, start + length)
        parts += [shapes.narrow(base, axis, done, start), _assembled(row, list(group), axis + 1)]
        done = start + length
    return shapes.concat([*parts, shapes.narrow(base, axis, done, base.shape[axis])], axis)


class Buffer:
    """Writes that tile a grid, as a loop's do, are joined only when something reads across them.

    A loop that fills a tensor row by row therefore costs one `concat`, and not one for each turn.
    """

    def __init__(self, layout: View, value: Term) -> None:
        self._layout = layout
        self._order = _memory_order(layout)
        self._value = value
        self._grid: _Box | None = None  # The first of the cells.
        self._cells: dict[Shape, Term] = {}

    def read(self, view: View) -> Term:
        if self._is_whole(view):
            return self._joined()
        if 0 in view.shape:
            return shapes.broadcast(0.0 if view.dtype.is_floating_point else 0, view.shape)
        box = self._box_of(view)
        if box is None:
            form = call_form("as_strided", 1, view.shape, view.strides, offset=self._offset(view))
            return shapes.moved(form, self._in_memory(self._joined()), view.shape)
        order = _memory_order(view)
        shape = [view.shape[axis] if view.strides[axis] else 1 for axis in order]
        if self._is_on_grid(box) and box.corner in self._cells:
            part = self._cells[box.corner]
        else:
            value = self._value if self._is_on_grid(box) else self._joined()
            value = shapes.reshape(self._in_memory(value), box.extents)
            part = shapes.sliced(value, box.ranges, shape)
        part = shapes.reshape(part, shape)
        return shapes.broadcast(shapes.permute(part, shapes.inverse(order)), view.shape)

    def write(self, view: View, value: Term) -> None:
        if self._is_whole(view):
            self._value, self._grid, self._cells = value, None, {}
            return
        if 0 in view.shape:
            return
        box = self._box_of(view)
        box = box and _without_steps(box)
        if box is None:
            flat = shapes.flatten(self._in_memory(self._joined()))
            places = shapes.flatten(self._places(view))
            self._value = self._from_memory(shapes.scatter(flat, places, shapes.flatten(value), 0))
            return
        if not self._is_on_grid(box):
            self._joined()
            self._grid = box
        in_order = shapes.permute(value, _memory_order(view))
        self._cells[box.corner] = shapes.reshape(in_order, box.shape)

    def _is_whole(self, view: View) -> bool:
        own = self._layout
        return (view.shape, view.strides, view.offset) == (own.shape, own.strides, own.offset)

    def _offset(self, view: View) -> int:
        return view.offset - self._layout.offset

    def _in_memory(self, value: Term) -> Term:
        return shapes.permute(value, self._order)

    def _from_memory(self, value: Term) -> Term:
        in_memory = shapes.reshape(value, [self._layout.shape[axis] for axis in self._order])
        return shapes.permute(in_memory, shapes.inverse(self._order))

    def _box_of(self, view: View) -> _Box | None:
        axes = [(view.shape[axis], view.strides[axis]) for axis in _memory_order(view)]
        axes = [(size, stride) for size, stride in axes if size > 1 and stride > 0]

        def candidates() -> Iterator[_Box | None]:
            own = tuple(self._layout.shape[axis] for axis in self._order)
            yield _box_in(own, axes, self._offset(view))
            yield _box_in(own, _merged(axes), self._offset(view))
            for runs in (axes, _merged(axes)):
                yield _box_in(_extents_for(math.prod(own), runs), runs, self._offset(view))

        return next(filter(None, candidates()), None)

    def _is_on_grid(self, box: _Box) -> bool:
        grid = self._grid
        return (
            grid is not None
            and (box.extents, box.shape) == (grid.extents, grid.shape)
            and all(
                own.step == 1 and (own.start - first.start) % len(own) == 0
                for own, first in zip(box.ranges, grid.ranges, strict=True)
            )
        )

    def _joined(self) -> Term:
        if self._grid is not None:
            base = shapes.reshape(self._in_memory(self._value), self._grid.extents)
            self._value = self._from_memory(_assembled(base, sorted(self._cells.items())))
            self._grid, self._cells = None, {}
        return self._value

    def _places(self, view: View) -> Term:
        places: Operand = self._offset(view)
        for axis, (size, stride) in enumerate(zip(view.shape, view.strides, strict=True)):
            places = shapes.along(shapes.arange(size), axis, len(view.shape)) * stride + places
        return term_of(places)
