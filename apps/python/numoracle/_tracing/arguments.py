"""The names of the tensors that a function is given, and of those that a module holds."""

import functools
import inspect
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.utils import _pytree


def title_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return title_of(function.func)
    if isinstance(function, torch.nn.Module):
        return type(function).__name__
    return " ".join((getattr(function, "__name__", None) or repr(function)).split())[:80]


def module_of(function: Any) -> torch.nn.Module | None:
    if isinstance(function, functools.partial):
        return module_of(function.func)
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, torch.nn.Module) else None


def state_of(function: Any) -> dict[str, torch.Tensor]:
    module = module_of(function)
    return dict([*module.named_parameters(), *module.named_buffers()]) if module is not None else {}


def parameters_of(function: Callable[..., Any]) -> tuple[Sequence[str], Sequence[str]]:
    """The names that arguments in order take, and all that a keyword may have."""
    if isinstance(function, torch.nn.Module):
        function = function.forward
    plain = getattr(function, "__func__", function)
    if isinstance(plain, types.FunctionType) and not vars(plain):  # `inspect` is far slower.
        code, first = plain.__code__, int(plain is not function)
        count = code.co_argcount
        return code.co_varnames[first:count], code.co_varnames[
            first : count + code.co_kwonlyargcount
        ]
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # PyTorch's built-in functions have no signature.
        return (), ()
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    return [p.name for p in named if p.kind != p.KEYWORD_ONLY], [p.name for p in named]


def tensors_under(name: str, value: Any) -> Iterator[tuple[str, torch.Tensor]]:
    if isinstance(value, torch.Tensor):
        yield name, value
    elif isinstance(value, Mapping | list | tuple):
        for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from tensors_under(f"{name}_{key}", item)


def named(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, Any]:
    """A call's arguments, in the order of the function's parameters."""
    in_order, keywords = parameters_of(function)
    extra = len(args) - len(in_order)
    names = [
        *in_order,
        *(["x"] if extra == 1 and "x" not in keywords else map("x{}".format, range(extra))),
    ]
    given = dict(zip(names, args, strict=False))
    given.update({name: kwargs[name] for name in (*keywords, *kwargs) if name in kwargs})
    return given


def named_tensors(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> dict[str, torch.Tensor]:
    given = named(function, args, kwargs)
    return dict(pair for name, value in given.items() for pair in tensors_under(name, value))


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """`value` with `change` applied to it, or to all that its lists, tuples and dicts hold."""
    return (
        _pytree.tree_map(change, value) if isinstance(value, list | tuple | dict) else change(value)
    )


def refilled(
    given: Mapping[str, Any], values: Iterator[torch.Tensor | None], device: Any
) -> dict[str, Any]:
    """The arguments with each tensor in turn replaced by one like it that holds the next values."""

    def change(old: Any) -> Any:
        if not isinstance(old, torch.Tensor) or (value := next(values)) is None:
            return old
        new = torch.empty_like(old, device=device)
        target = torch.view_as_real(new) if new.is_complex() else new
        target.copy_(value.reshape(target.shape))
        return new.requires_grad_(old.requires_grad)

    return {name: mapped(change, value) for name, value in given.items()}
