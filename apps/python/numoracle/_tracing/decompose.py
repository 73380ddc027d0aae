"""An operator without a rule, as the tape of PyTorch's own decomposition of it.

The decomposition runs by itself and in f32, as the operator's kernel would, so it adds no site.
"""

import sys
from collections.abc import Sequence
from typing import Any

import torch
from torch._decomp import decomposition_table

from numoracle._tracing.formats import HALVES
from numoracle._tracing.recorder import Recorder
from numoracle._tracing.tape import Step, Tape, View
from numoracle._tracing.terms import Untraceable


def _decomposition(step: Step) -> Any:
    def parameters(overload: Any) -> list[tuple[str, str]]:
        return [(a.name, str(a.type)) for a in overload._schema.arguments if not a.is_out]

    if torch.Tag.nondeterministic_seeded in step.overload.tags:
        raise Untraceable("it is random. For dropout, call eval() or set p=0; pass noise in")
    if step.overload.namespace != "aten":
        raise Untraceable("numoracle cannot see inside it; write it in PyTorch's own operators")
    # The overloads that work in place, or into `out`, share the plain one's decomposition.
    packet = getattr(torch.ops.aten, step.name, None)
    for name in packet.overloads() if packet else ():
        overload = getattr(packet, name)
        is_plain = not overload._schema.is_mutable
        is_same = is_plain and parameters(overload) == parameters(step.overload)
        if is_same and overload in decomposition_table:
            return decomposition_table[overload]
    raise Untraceable("it has no rule, and PyTorch has no decomposition of it")


def _widened(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype in HALVES else dtype


def recorded(step: Step, operands: Sequence[View]) -> tuple[Tape, list[View | None]]:
    """The tape, whose leaves are `operands` in order, and the views that it returns."""
    decomposition = _decomposition(step)
    recorder = Recorder(sys._getframe(), {})
    # Tensors without data cost nothing, and a decomposition that looks at values fails on them.
    tensors = {v: torch.empty(v.shape, dtype=_widened(v.dtype), device="meta") for v in operands}
    for tensor in tensors.values():
        recorder.memory.add_leaf(tensor, "operand", "argument")

    def argument(value: Any) -> Any:
        if isinstance(value, View):
            return tensors[value]
        if isinstance(value, torch.dtype):
            return _widened(value)
        if isinstance(value, torch.device):
            return torch.device("meta")
        return list(map(argument, value)) if type(value) is tuple else value

    try:
        with torch.no_grad(), recorder:
            result = decomposition(*argument(step.args), **{k: argument(v) for k, v in step.kwargs})
    except Exception as error:
        raise Untraceable(f"it has no rule, and its decomposition failed ({error})") from error
    items = result if isinstance(result, list | tuple) else [result]
    views = [recorder.memory.view(x) if isinstance(x, torch.Tensor) else None for x in items]
    memory = recorder.memory
    if result is NotImplemented or len(memory.leaves) > len(operands):
        raise Untraceable("it has no rule, and PyTorch's decomposition does not cover this call")
    steps = tuple(inner._replace(place=step.place, tf32=step.tf32) for inner in recorder.steps)
    return Tape("", "meta", tuple(memory.buffers), tuple(memory.leaves.values()), steps, ()), views
