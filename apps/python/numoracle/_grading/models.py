"""Loading a problem or a solution, and building its model, in the same way in both processes."""

import importlib.machinery
import importlib.util
import random
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.utils import _pytree


def load(path: str, name: str) -> ModuleType:
    """Imports a file of any name as `name`. Triton needs a kernel's source to be in a real file."""
    loader = importlib.machinery.SourceFileLoader(name, str(Path(path).absolute()))
    spec = importlib.util.spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(Path(path).absolute().parent))
    # Python would trust a .pyc file, if the source had the same size and was saved in that second.
    exec(loader.source_to_code(loader.get_data(loader.path), loader.path), vars(module))
    return module


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)


def map_tensors(function: Callable[[torch.Tensor], Any], values: Any) -> Any:
    return _pytree.tree_map_only(torch.Tensor, function, values)


def tensors_in(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in _pytree.tree_leaves(values) if isinstance(leaf, torch.Tensor)]


def state_of(model: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Its parameters and buffers, and the tensors that it keeps as plain attributes."""
    state = dict([*model.named_parameters(), *model.named_buffers()])
    for path, module in model.named_modules():
        for name, value in vars(module).items():
            if isinstance(value, torch.Tensor):
                state[f"{path}.{name}".lstrip(".")] = value
    return state


def set_state(model: torch.nn.Module, values: Mapping[str, torch.Tensor]) -> None:
    state = state_of(model)
    for name, value in values.items():
        state[name].data.copy_(value)


@dataclass
class Blueprint:
    """How to build a model. As in KernelBench, one seed gives both models the same weights."""

    arguments: list[Any]
    seed: int
    dtype: torch.dtype | None
    training: bool = True

    def build(self, kind: Callable[..., torch.nn.Module], device: str) -> torch.nn.Module:
        arguments = map_tensors(lambda tensor: tensor.to(device), self.arguments)
        seed_all(self.seed)
        return kind(*arguments).to(device=device, dtype=self.dtype).train(self.training)
