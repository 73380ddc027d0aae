"""Entry points for Unsloth's operators."""

import contextlib
from types import SimpleNamespace
from typing import Any

import released
import torch
import triton
import triton.language as tl
from packaging.version import Version
from torch import Tensor
from triton.language.extra import libdevice

released.require("unsloth", "2026.10.9")

_STAND_INS = {
    "MAX_FUSED_SIZE": 65536,
    "Version": Version,
    "calculate_settings": lambda width: (triton.next_power_of_2(width), 4),
    "is_cdna": lambda: False,
    "long_indexing": lambda *tensors, block: False,
    "norm_num_warps": lambda table, width, warps, device: warps,
    "torch_gpu_device": lambda device: contextlib.nullcontext(),
    "triton_cast": tl.cast,
    # Unsloth's shortcut past Triton's launcher would keep running the first build.
    "triton_launch": SimpleNamespace(_ENABLED=False, tag_compile_cache=lambda path: None),
    "triton_tanh": libdevice.tanh,
}
rms_layernorm, geglu, cross_entropy_loss = (
    released.load(f"unsloth.kernels.{name}", _STAND_INS, "unsloth_zoo", "transformers")
    for name in ("rms_layernorm", "geglu", "cross_entropy_loss")
)


def rms_layernorm_forward(x: Tensor, w: Tensor, eps: float) -> Any:
    return rms_layernorm._rms_forward(x, w, eps, False, rms_layernorm._eager_kernel, False)


def rms_layernorm_backward(dy: Tensor, x: Tensor, w: Tensor, rstd: Tensor, eps: float) -> Any:
    dx = torch.empty_like(dy)
    eager = rms_layernorm._eager_kernel
    return dx, rms_layernorm._rms_backward(dy, dx, x, w, rstd, eps, False, eager, False, True)


def geglu_forward(gate: Tensor, up: Tensor) -> Any:
    return geglu.geglu_approx_forward_kernel(gate[None], up[None])[0]


def geglu_backward(dy: Tensor, gate: Tensor, up: Tensor) -> Any:
    return geglu.geglu_approx_backward_kernel(dy, gate, up)


def cross_entropy_forward(x: Tensor, target: Tensor, cap: float) -> Any:
    saved: list[Tensor] = []
    context = SimpleNamespace(save_for_backward=lambda *tensors: saved.extend(tensors))
    loss = cross_entropy_loss.Fast_CrossEntropyLoss.forward(context, x, target, cap)
    return loss, saved[1]


def cross_entropy_backward(
    dloss: Tensor, x: Tensor, target: Tensor, lse: Tensor, loss: Tensor, cap: float
) -> Any:
    context = SimpleNamespace(
        saved_tensors=(x, lse, loss, target),
        DO_SOFTCAPPING=cap != 0,
        logit_softcapping=cap,
        DO_LOGIT_SCALING=False,
        logit_scaling=0,
    )
    return cross_entropy_loss.Fast_CrossEntropyLoss.backward(context, dloss)[0]
