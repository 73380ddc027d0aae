"""Pairs a solution's weights with its problem's, and makes other weights for both."""

from collections.abc import Mapping

import torch

from numoracle._grading.solution import same_bits

State = Mapping[str, torch.Tensor]


def pair(problem: State, solution: State) -> dict[str, str]:
    """The problem's name for each of the solution's tensors, by name or else by equal values."""
    pairs = {
        name: name
        for name, tensor in solution.items()
        if name in problem
        and (problem[name].shape, problem[name].dtype) == (tensor.shape, tensor.dtype)
        and (same_bits(problem[name], tensor) or not _is_rearranged(problem[name], tensor))
    }
    for name, tensor in solution.items():
        free = (other for other in problem if other not in pairs.values())
        if name not in pairs and (
            twin := next((o for o in free if same_bits(problem[o], tensor)), None)
        ):
            pairs[name] = twin
    return pairs


def _is_rearranged(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Whether they hold the same values in another order, as a transposed square matrix does."""
    return bool(torch.equal(first.flatten().sort().values, second.flatten().sort().values))


def shaken(state: State) -> dict[str, torch.Tensor]:
    """Weights as after training. A constructor leaves ones and zeros, which hide a lost term."""
    result = {}
    for name, tensor in state.items():
        if not tensor.is_floating_point():
            continue
        noise = torch.randn(tensor.shape)
        result[name] = (tensor * (0.25 * noise).exp() if tensor.any() else 0.1 * noise).to(
            tensor.dtype
        )
    return result
