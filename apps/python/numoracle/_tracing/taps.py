"""Finds the intermediate values that a kernel also stores: a submodule's result, or a variable."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from numoracle._native import InputError
from numoracle._tracing.arguments import tensors_under
from numoracle._tracing.recorder import Recorder
from numoracle._tracing.tape import Step


def _add(recorder: Recorder, name: str, tensor: torch.Tensor, tapped: dict[str, Any]) -> None:
    """Puts a tap right after the step that last wrote to a tensor, so that every reader sees it."""
    if name in tapped:
        raise InputError(f"taps: '{name}' is computed more than once, so it names no one value")
    with recorder.paused():
        view = recorder.memory.view(tensor)
        tapped[name] = recorder.memory.names.new(name), tensor.detach().clone()
    for index in reversed(range(len(recorder.steps))):
        writer = recorder.steps[index]
        if any(result and result.buffer == view.buffer for result in writer.results):
            tap = Step("tap", (tapped[name][0], view), (), (), writer.place)
            recorder.steps.insert(index + 1, tap)
            return
    raise InputError(f"taps: '{name}' is an input of the reference, and not computed by it")


@contextmanager
def tapping(
    recorder: Recorder, module: torch.nn.Module | None, names: Sequence[str]
) -> Iterator[dict[str, tuple[str, torch.Tensor]]]:
    """Fills in, for each of `names`, its name in the text and eager's value."""
    tapped: dict[str, tuple[str, torch.Tensor]] = {}
    if not names:
        yield tapped
        return
    layers = dict(module.named_modules()) if module is not None else {}
    recorder.frames = {}
    with ExitStack() as hooks:
        for name in set(names) & set(layers):

            def hook(layer: Any, args: Any, result: Any, name: str = name) -> None:
                _add(recorder, name, next(tensors_under(name, result))[1], tapped)

            hooks.enter_context(layers[name].register_forward_hook(hook))
        yield tapped

    # A frame that has returned still holds the last value of each of its variables.
    variables: dict[str, dict[int, torch.Tensor]] = {}
    for frame in recorder.frames:
        for name, value in frame.f_locals.items():
            is_seen = isinstance(value, torch.Tensor) and recorder.memory.knows(value)
            if is_seen and recorder.memory.view(value).buffer not in recorder.memory.leaves:
                variables.setdefault(name, {})[id(value)] = value
    for name in [name for name in names if name not in tapped]:
        if name not in variables:
            choices = ", ".join(filter(None, [*variables, *layers])) or "nothing"
            raise InputError(f"taps: the reference computes no '{name}'; it has {choices}")
        for tensor in variables[name].values():
            _add(recorder, name, tensor, tapped)
