"""The gradients of a reference, as a function that can be traced like any other."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree

from numoracle._native import InputError
from numoracle._tracing.arguments import Arguments, parameters_of, state_of, title_of


def _is_real(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() and tensor.element_size() > 1)


def _recordable(tensor: torch.Tensor) -> torch.Tensor:
    """A tensor apart from the caller's graph, which autograd can save."""
    return tensor.detach().clone() if tensor.is_inference() else tensor.detach()


class Backward:
    """Takes the gradient of the function's result, and then the function's own arguments."""

    def __init__(self, function: Callable[..., Any], wrt: Sequence[str] | str | None) -> None:
        self.function = function
        self._wrt = [wrt] if isinstance(wrt, str) else wrt
        in_order, keywords = parameters_of(function)
        kinds = inspect.Parameter
        self.__signature__ = inspect.Signature(
            [kinds(name, kinds.POSITIONAL_OR_KEYWORD) for name in ("dy", *in_order)]
            + [kinds(name, kinds.KEYWORD_ONLY) for name in keywords if name not in in_order]
        )

    def __repr__(self) -> str:
        return f"backward({title_of(self.function)})"

    def __call__(self, dy: Any, *args: Any, **kwargs: Any) -> tuple[torch.Tensor, ...]:
        return tuple(self.by_name(dy, *args, **kwargs).values())

    def by_name(self, dy: Any, *args: Any, **kwargs: Any) -> dict[str, torch.Tensor]:
        given = Arguments.of(self.function, args, kwargs)
        arguments, state = given.tensors(), state_of(self.function)
        chosen = self._chosen(arguments, state)
        with torch.inference_mode(False), torch.enable_grad():
            own = {name: _recordable(tensor) for name, tensor in arguments.items()}
            leaves = {
                name: own[name].requires_grad_() if name in own else state[name] for name in chosen
            }
            # The function gets copies, since autograd lets nothing overwrite a leaf.
            copies = given.with_tensors(tensor.clone() for tensor in own.values())
            outputs, seeds = self._paired(copies.passed_to(self.function), dy)
            # On this thread, the recorder can tell which line of Python is running.
            with torch.autograd.set_multithreading_enabled(False):
                gradients = torch.autograd.grad(
                    outputs, list(leaves.values()), seeds, materialize_grads=True
                )
        return {f"d{name}": gradient for name, gradient in zip(chosen, gradients, strict=True)}

    def _chosen(
        self, arguments: dict[str, torch.Tensor], state: dict[str, torch.Tensor]
    ) -> list[str]:
        reals = [name for name, tensor in arguments.items() if _is_real(tensor)]
        parameters = [name for name, tensor in state.items() if tensor.requires_grad]
        if self._wrt is None:
            return ([n for n in reals if arguments[n].requires_grad] or reals) + parameters
        if unknown := [name for name in self._wrt if name not in reals + parameters]:
            raise InputError(
                f"wrt: '{unknown[0]}' has no gradient; those that do are"
                f" {', '.join(reals + parameters)}"
            )
        return list(self._wrt)

    def _paired(self, returned: Any, dy: Any) -> tuple[list[torch.Tensor], list[Any]]:
        """The results that have a gradient, each with its part of `dy`."""
        results = [x for x in _pytree.tree_leaves(returned) if isinstance(x, torch.Tensor)]
        seeds = _pytree.tree_leaves(dy)
        if len(seeds) != len(results):
            results = [x for x in results if x.requires_grad]
        if len(seeds) != len(results):
            raise InputError(
                f"{self!r} takes a gradient for each of the {len(results)} results, but got"
                f" {len(seeds)}; None stands for one that has none"
            )
        if dy is None:  # As for `loss.backward()`.
            seeds = [1.0]
        pairs = [
            (y, seed if isinstance(seed, torch.Tensor) else torch.full_like(y, seed))
            for y, seed in zip(results, seeds, strict=True)
            if seed is not None and y.requires_grad
        ]
        if not pairs:
            raise InputError(f"{self!r}: no result depends on a tensor that has a gradient")
        return [y for y, _ in pairs], [seed for _, seed in pairs]
