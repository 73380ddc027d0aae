"""Checking kernels that overwrite their inputs."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ParamSpec, TypeVar

from numoracle import _native, _tensors
from numoracle._check import assert_conforms
from numoracle._request import Path, locate

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def snapshot(**values: Any) -> dict[str, Any]:
    """Copies of tensors, taken before a kernel overwrites them. Other values pass through."""
    return {name: _tensors.copy_of(value) for name, value in values.items()}


def name_outputs(returned: Any, names: Sequence[str]) -> dict[str, Any]:
    """The outputs in what a kernel returned: one tensor, several in declared order, or a dict."""
    if not names:
        return {}
    if isinstance(returned, Mapping):
        outputs = {name: returned.get(name) for name in names}
    else:
        tensors = returned if isinstance(returned, tuple | list) else (returned,)
        if len(tensors) != len(names):
            raise _native.InputError(
                f"the kernel returned {len(tensors)} values, but the reference has"
                f" {len(names)}: {', '.join(names)}"
            )
        outputs = dict(zip(names, tensors, strict=True))
    for name, value in outputs.items():
        if not _tensors.is_tensor(value):
            raise _native.InputError(
                f"the kernel has no parameter '{name}' and returned no tensor for that output"
            )
    return outputs


def _arguments(kernel: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    # A module's parameters are named by its `forward`.
    bound = inspect.signature(getattr(kernel, "forward", kernel)).bind(*args, **kwargs)
    bound.apply_defaults()
    given = {**bound.arguments, **kwargs}
    return {name: value for name, value in given.items() if value is not None}


def checked(
    reference: Path, /, *, names: Mapping[str, str] | None = None, **options: Any
) -> Callable[[Callable[Parameters, Returned]], Callable[Parameters, Returned]]:
    """A decorator that snapshots a kernel's inputs, calls it, and asserts that it conforms.

    Inputs and outputs are the arguments of the same name; outputs that are not arguments are the
    returned tensors. `names` maps the reference's names to other parameters, so `{"y": "x"}` says
    that `y` overwrites `x`. `options` go to `assert_conforms`.
    """
    declared = _native.call("describe", locate(reference)).result
    parameter_of = {name: name for name in declared["inputs"] + declared["outputs"]}
    if unknown := set(names or {}) - set(parameter_of):
        raise _native.InputError(f"names: the reference declares no {', '.join(sorted(unknown))}")
    parameter_of.update(names or {})

    def decorate(kernel: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        @functools.wraps(kernel, updated=())
        def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
            __tracebackhide__ = True
            arguments = _arguments(kernel, args, kwargs)
            given = {name: arguments[p] for name, p in parameter_of.items() if p in arguments}
            given.update(snapshot(**{n: given[n] for n in declared["inputs"] if n in given}))
            returned = kernel(*args, **kwargs)
            outputs = name_outputs(returned, [n for n in declared["outputs"] if n not in given])
            assert_conforms(reference, {**given, **outputs}, **options)
            return returned

        return wrapper

    return decorate
