"""A call's arguments by name, and the tensors among them or in a module."""

import functools
import inspect
import types
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils import _pytree

from numoracle._native import InputError
from numoracle._tracing.memory import storage_of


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
        names = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        return names[first : code.co_argcount], names[first:]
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


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    is_nested = isinstance(value, list | tuple | dict)
    return _pytree.tree_map(change, value) if is_nested else change(value)


@dataclass(frozen=True)
class Arguments:
    named: dict[str, Any]  # In the order of the function's parameters.
    in_order: int  # This many of them are passed by position.

    @staticmethod
    def of(
        function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> "Arguments":
        names, keywords = parameters_of(function)
        extra = range(len(args) - len(names))
        more = ["x"] if len(extra) == 1 and "x" not in keywords else [f"x{i}" for i in extra]
        named = dict(zip([*names, *more], args, strict=False))
        if twice := named.keys() & kwargs.keys():
            raise InputError(f"'{min(twice)}' is given twice: in order, and by name")
        named.update({name: kwargs[name] for name in (*keywords, *kwargs) if name in kwargs})
        return Arguments(named, len(args))

    def passed_to(self, function: Callable[..., Any]) -> Any:
        pairs = list(self.named.items())
        return function(*(x for _, x in pairs[: self.in_order]), **dict(pairs[self.in_order :]))

    def tensors(self) -> dict[str, torch.Tensor]:
        return dict(pair for name, x in self.named.items() for pair in tensors_under(name, x))

    def mapped(self, change: Callable[[Any], Any]) -> "Arguments":
        """With `change` applied to each, or to all that its lists, tuples and dicts hold."""
        return Arguments(
            {name: _mapped(change, x) for name, x in self.named.items()}, self.in_order
        )

    def with_tensors(self, tensors: Iterable[torch.Tensor]) -> "Arguments":
        """With these in place of its own tensors, in turn."""
        left = iter(tensors)
        return self.mapped(lambda x: next(left) if isinstance(x, torch.Tensor) else x)

    def replaced(
        self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> "Arguments":
        """With these arguments in place of some of its own."""
        count = max(len(args), self.in_order)
        names = list(Arguments.of(function, [None] * count, {}).named)
        named = {**self.named, **dict(zip(names, args, strict=False)), **kwargs}
        return Arguments.of(function, [named.pop(name) for name in names], named)

    def refilled(self, values: Iterable[torch.Tensor | None], device: Any) -> "Arguments":
        """With each tensor replaced by one like it that holds the next of `values`."""

        def like(old: torch.Tensor, value: torch.Tensor | None) -> torch.Tensor:
            if value is None:
                return old
            new = torch.empty_like(old, device=device)
            target = torch.view_as_real(new) if new.is_complex() else new
            target.copy_(value.reshape(target.shape))
            return new.requires_grad_(old.requires_grad)

        return self.with_tensors(map(like, self.tensors().values(), values))

    def sharing_memory_with(self, others: Iterable[Any]) -> str | None:
        """The name of a tensor that lies where one of `others` does."""
        storages = {storage_of(x) for x in others if type(x) is torch.Tensor and x.numel()}
        plain = {name: x for name, x in self.tensors().items() if type(x) is torch.Tensor}
        return next((name for name, x in plain.items() if storage_of(x) in storages), None)
