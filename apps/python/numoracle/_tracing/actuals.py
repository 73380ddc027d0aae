"""Pairs what a kernel stored with the outputs of a traced function."""

import itertools
from collections.abc import Mapping
from typing import Any

import torch

from numoracle import _tensors
from numoracle._native import InputError
from numoracle._tracing.memory import as_real
from numoracle._tracing.session import Run, results_of


def _in_order(run: Run, given: list[Any]) -> dict[str | None, Any]:
    tensors = [name for name in run.returned.values() if name]
    further = [name for name in run.overwritten if name not in run.repeated]
    for first, last in itertools.product(
        (run.returned.values(), tensors), (further, run.overwritten)
    ):
        if len(first) + len(last) == len(given):
            return dict(zip([*first, *last], given, strict=True))
    overwrites = ", of which the last are arguments that it overwrites" if further else ""
    raise InputError(
        f"actual has {len(given)} value{'s' * (len(given) != 1)}, but {run.tape.title} gives"
        f" {', '.join(run.outputs)}{overwrites}; put None for one that is not to be judged"
    )


def _by_key(run: Run, given: Mapping[str, Any]) -> dict[str | None, Any]:
    names = {**{name: name for name in (*run.outputs, *run.repeated)}, **run.returned}
    if unknown := given.keys() - names.keys():
        raise InputError(
            f"actual has '{min(unknown)}', but the outputs are {', '.join(run.outputs)}"
        )
    named = {names[key]: value for key, value in given.items()}
    if missing := [name for name in run.outputs if name not in named]:
        raise InputError(f"actual lacks '{missing[0]}'; put None if it is not to be judged")
    return named


def _like(name: str, value: Any, eager: torch.Tensor) -> torch.Tensor:
    if not _tensors.is_tensor(value):
        raise InputError(f"actual: expected a tensor for {name}, not {type(value).__name__}")
    tensor = as_real(value if isinstance(value, torch.Tensor) else _tensors.array_to_torch(value))
    if tensor.shape != eager.shape:
        if [n for n in tensor.shape if n != 1] != [n for n in eager.shape if n != 1]:
            raise InputError(
                f"actual: {name} has the shape {list(tensor.shape)}, but the reference gives"
                f" {list(eager.shape)}"
            )
        tensor = tensor.reshape(eager.shape)
    if tensor.is_floating_point() != eager.is_floating_point():
        raise InputError(f"actual: {name} is {tensor.dtype}, but the reference gives {eager.dtype}")
    return tensor


def by_output(run: Run, actual: Any, taps: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    given = results_of(actual)
    is_keyed = any(isinstance(key, str) for key in given)
    named = _by_key(run, given) if is_keyed else _in_order(run, list(given.values()))
    stored = {
        name: _like(name, named[name], eager)
        for name, eager in (run.outputs | run.repeated).items()
        if named.get(name) is not None
    }
    for tap, (name, eager) in run.taps.items():
        if taps[tap] is None:
            raise InputError(
                f"give what the kernel stored for its tap, as taps={{'{tap}': tensor}}"
            )
        stored[name] = _like(name, taps[tap], eager)
    if not stored:
        raise InputError("actual holds no tensor, so there is nothing to judge")
    return stored


def notes_on(run: Run, stored: Mapping[str, torch.Tensor]) -> list[str]:
    """What a reader of the report should know about the tensors that were compared."""
    notes = []
    for name, tensor in stored.items():
        if name in run.outputs and tensor.dtype != run.outputs[name].dtype:
            given, own = (_tensors.dtype_name(x.dtype) for x in (tensor, run.outputs[name]))
            notes.append(f"{name} is judged as the {given} that it is; the reference gives {own}")
    return notes
