"""The calls that must be caught above PyTorch's dispatcher, which would hide what they mean."""

from typing import Any

import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from numoracle._native import TraceError
from numoracle._tracing.recorder import Recorder

_EXPORTS = {
    torch.Tensor.numpy: "NumPy",
    torch.Tensor.__array__: "NumPy",
    torch.Tensor.__dlpack__: "another library",
    torch.Tensor.tolist: None,
}


class _Attention(torch.autograd.Function):  # type: ignore[misc]
    """Attention as one step in each direction, whichever back end PyTorch picks for it."""

    @staticmethod
    def forward(context: Any, recorder: Recorder, options: tuple[Any, ...], *operands: Any) -> Any:
        is_causal, scale, enable_gqa = options

        def run() -> torch.Tensor:
            with torch.enable_grad():
                context.inner = [
                    x if x is None else x.detach().requires_grad_(needed)
                    for x, needed in zip(operands, context.needs_input_grad[2:], strict=True)
                ]
                q, k, v, mask = context.inner
                context.result = functional.scaled_dot_product_attention(
                    q, k, v, mask, is_causal=is_causal, scale=scale, enable_gqa=enable_gqa
                )
            result: torch.Tensor = context.result.detach()
            return result if result.is_contiguous() else result.clone()

        context.recorder, context.step = recorder, (*operands, is_causal, scale)
        return recorder.record_whole("attention", run, *context.step)

    @staticmethod
    def backward(context: Any, dy: torch.Tensor) -> Any:
        def run() -> list[torch.Tensor | None]:
            wanted = [x is not None and x.requires_grad for x in context.inner]
            leaves = [x for x, wants in zip(context.inner, wanted, strict=True) if wants]
            found = iter(torch.autograd.grad(context.result, leaves, dy, retain_graph=True))
            return [next(found).clone() if wants else None for wants in wanted]

        gradients = context.recorder.record_whole("attention_backward", run, dy, *context.step)
        return None, None, *gradients


def _attention(
    recorder: Recorder,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    if dropout_p:
        raise TraceError(f"{recorder.place()}: attention with dropout is random; set dropout_p=0")
    operands = [query, key, value, attn_mask]
    if torch.is_autocast_enabled(query.device.type):  # Its casts must be steps of their own.
        narrow = torch.get_autocast_dtype(query.device.type)
        operands = [
            x.to(narrow) if x is not None and x.dtype == torch.float32 else x for x in operands
        ]
    options = (bool(is_causal), None if scale is None else float(scale), enable_gqa)
    return _Attention.apply(recorder, options, *operands)


def _one_hot(recorder: Recorder, tensor: torch.Tensor, num_classes: int = -1) -> Any:
    """On the CPU, PyTorch's own reads the labels to check them, which would freeze the trace."""
    if num_classes < 0:
        return functional.one_hot(tensor)
    return recorder.record_whole("one_hot", lambda: functional.one_hot(tensor, num_classes), tensor)


_WHOLE = {functional.scaled_dot_product_attention: _attention, functional.one_hot: _one_hot}


class Functions(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self, recorder: Recorder) -> None:
        super().__init__()
        self._recorder = recorder

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if whole := _WHOLE.get(function):
            return whole(self._recorder, *args, **kwargs)  # type: ignore[operator]
        if function in _EXPORTS and self._recorder.memory.knows(args[0]):
            if _EXPORTS[function] and args[0].is_floating_point():
                raise TraceError(
                    f"{self._recorder.place()}: a tensor is handed to {_EXPORTS[function]}, whose"
                    " result would pass for a constant; write this part in PyTorch"
                )
            self._recorder.record_reading(function.__name__.strip("_"), args[0])
        return function(*args, **kwargs)
