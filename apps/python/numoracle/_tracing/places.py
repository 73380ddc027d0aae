"""Where in the user's Python an operator was called."""

import linecache
import os
import re
from collections.abc import Iterator
from types import FrameType
from typing import NamedTuple

import torch

_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep
_TORCH = os.path.dirname(torch.__file__) + os.sep
_LAYERS = os.path.join(_TORCH, "nn", "modules") + os.sep
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*) *(?::[^=]+)?[-+*/@]?=(?!=)")


class Place(NamedTuple):
    file: str = ""
    line: int = 0
    # The instruction that each frame was at. It is the same in every turn of a loop.
    calls: tuple[tuple[int, int], ...] = ()
    backward: bool = False  # The operator computes the gradient of the one at this place.

    def __str__(self) -> str:
        inside = self.file.startswith(os.getcwd() + os.sep)
        path = os.path.relpath(self.file) if inside else os.path.basename(self.file)
        return f"{path}:{self.line}" if self.file else "the reference"

    @property
    def source(self) -> str:
        words = " ".join(linecache.getline(self.file, self.line).split())
        return "".join(filter(str.isprintable, words))

    @property
    def variable(self) -> str | None:
        """The name that this line assigns."""
        match = _ASSIGNMENT.match(self.source)
        return match and ("d" if self.backward else "") + match[1]


def frames_between(inner: FrameType | None, outer: FrameType) -> Iterator[FrameType]:
    while inner is not None and inner is not outer:
        yield inner
        inner = inner.f_back


def is_users(frame: FrameType) -> bool:
    return not frame.f_code.co_filename.startswith((_TORCH, _OURS))


def place_of(inner: FrameType, outer: FrameType) -> Place:
    """The user's innermost line, or that of a layer of PyTorch which is itself the reference."""
    chosen = list(filter(is_users, frames_between(inner, outer))) or [
        frame
        for frame in frames_between(inner, outer)
        if frame.f_code.co_filename.startswith(_LAYERS)
    ]
    if not chosen:
        return Place()
    calls = tuple([(frame.f_code.co_firstlineno, frame.f_lasti) for frame in chosen])
    return Place(chosen[0].f_code.co_filename, chosen[0].f_lineno, calls)


def variable_holding(tensor: torch.Tensor, inner: FrameType, outer: FrameType) -> str | None:
    """The name by which the running code knows a tensor that it was not passed."""
    for frame in frames_between(inner, outer):
        scopes = [frame.f_locals, frame.f_globals] if is_users(frame) else []
        if isinstance(owner := frame.f_locals.get("self"), torch.nn.Module):
            scopes += [owner._parameters, owner._buffers, vars(owner)]
        for scope in scopes:
            for name, value in scope.items():
                if value is tensor:
                    return name
    return None
