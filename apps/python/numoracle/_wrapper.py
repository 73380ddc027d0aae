"""Checking kernels that overwrite their inputs."""

import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, ParamSpec, TypeVar

from numoracle import _tensors
from numoracle._check import assert_conforms
from numoracle._given import Reference, declared_in, name_outputs
from numoracle._native import InputError
from numoracle._request import Path
from numoracle._trace import TRACE_OPTIONS, Trace, keywords_of, trace_of_call

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")


def snapshot(**values: Any) -> dict[str, Any]:
    """Copies of tensors, taken before a kernel overwrites them. Other values pass through."""
    return {name: _tensors.copy_of(value) for name, value in values.items()}


def _arguments(kernel: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, Any]:
    # A module's parameters are named by its `forward`.
    bound = inspect.signature(getattr(kernel, "forward", kernel)).bind(*args, **kwargs)
    bound.apply_defaults()
    return {**bound.arguments, **kwargs}


# Takes a kernel and its arguments before it runs. It gives what asserts, once the kernel returns.
_Watch = Callable[[Callable[..., Any], Any, Any], Callable[[Any], object]]


def _require_known(names: Mapping[str, str], known: Collection[str]) -> None:
    if unknown := set(names) - set(known):
        raise InputError(f"names: the reference declares no {', '.join(sorted(unknown))}")


def _watch_for_text(reference: Path, names: Mapping[str, str], options: dict[str, Any]) -> _Watch:
    declared = declared_in(reference)
    parameter_of = {name: name for name in declared["inputs"] + declared["outputs"]}
    _require_known(names, parameter_of)
    parameter_of.update(names)

    def watch(kernel: Callable[..., Any], args: Any, kwargs: Any) -> Callable[[Any], object]:
        arguments = _arguments(kernel, args, kwargs)
        given = {
            name: arguments[p] for name, p in parameter_of.items() if arguments.get(p) is not None
        }
        given.update(snapshot(**{n: given[n] for n in declared["inputs"] if n in given}))
        missing = [name for name in declared["outputs"] if name not in given]
        return lambda returned: assert_conforms(
            reference, {**given, **name_outputs(returned, missing)}, **options
        )

    return watch


def _watch_for_function(
    reference: Trace | Callable[..., Any], names: Mapping[str, str], options: dict[str, Any]
) -> _Watch:
    function = reference.function if isinstance(reference, Trace) else reference
    parameters = keywords_of(function)
    for_trace = {name: options.pop(name) for name in TRACE_OPTIONS if name in options}
    fixed = {name: options.pop(name) for name in parameters if name in options}

    def watch(kernel: Callable[..., Any], args: Any, kwargs: Any) -> Callable[[Any], object]:
        arguments = _arguments(kernel, args, kwargs) if keywords_of(kernel) else {}
        by_name = {
            p: arguments[names.get(p, p)] for p in parameters if names.get(p, p) in arguments
        }
        if names or (parameters and set(parameters[: max(1, len(args))]) <= by_name.keys()):
            args, kwargs = (), by_name
        trace = trace_of_call(reference, args, {**kwargs, **fixed}, for_trace)
        _require_known(names, [*parameters, *trace.outputs])
        tensors = trace.given.tensors()
        stored = {
            name: tensors[x]
            for name, x in trace.run.overwritten.items()
            if name in trace.run.outputs
        }
        stored.update({name: arguments[names[name]] for name in trace.run.outputs if name in names})
        missing = [name for name in trace.run.outputs if name not in stored]

        def finish(returned: Any) -> object:
            __tracebackhide__ = True
            if stored:
                returned = {**stored, **name_outputs(returned, missing)}
            return assert_conforms(trace, actual=() if returned is None else returned, **options)

        return finish

    return watch


def checked(
    reference: Reference, /, *, names: Mapping[str, str] | None = None, **options: Any
) -> Callable[[Callable[Parameters, Returned]], Callable[Parameters, Returned]]:
    """A decorator that snapshots a kernel's inputs, calls it, and asserts that it conforms.

    Inputs and outputs are the arguments of the same name; outputs that are not arguments are the
    returned tensors. `names` maps the reference's names to other parameters, so `{"y": "x"}` says
    that `y` overwrites `x`. A function whose parameters have other names takes the arguments in
    order. `options` go to `assert_conforms`.
    """
    if isinstance(reference, Trace) or callable(reference):
        watch = _watch_for_function(reference, names or {}, options)
    else:
        watch = _watch_for_text(reference, names or {}, options)

    def decorate(kernel: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
        @functools.wraps(kernel, updated=())
        def wrapper(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
            __tracebackhide__ = True
            finish = watch(kernel, args, kwargs)
            returned = kernel(*args, **kwargs)
            finish(returned)
            return returned

        return wrapper

    return decorate
