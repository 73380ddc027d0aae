"""Entry points for vLLM's operators."""

from types import SimpleNamespace
from typing import Any

import released
import torch
import triton
import triton.language as tl
from torch import Tensor

released.require("vllm", "0.35.0")

_STAND_INS = {
    # On a platform that has no compiled quantizer, vLLM takes its Triton one.
    "current_platform": SimpleNamespace(
        fp8_dtype=lambda: torch.float8_e4m3fn, is_cuda_alike=lambda: False, is_xpu=lambda: False
    ),
    "get_fp8_min_max": lambda: (-448.0, 448.0),
    "tl": tl,
    "triton": triton,
}
merge, gated, fp8 = (
    released.load(f"vllm.{name}", _STAND_INS)
    for name in (
        "v1.attention.ops.triton_merge_attn_states",
        "model_executor.layers.mamba.ops.layernorm_gated",
        "model_executor.layers.quantization.utils.fp8_utils",
    )
)


def merge_attn_states(
    y: Tensor, lse: Tensor, prefix: Tensor, prefix_lse: Tensor, suffix: Tensor, suffix_lse: Tensor
) -> None:
    merge.merge_attn_states(y, prefix, prefix_lse, suffix, suffix_lse, lse)


def rms_norm_gated(x: Tensor, z: Tensor, w: Tensor, eps: float) -> Any:
    return gated.rms_norm_gated(x, w, None, z, eps, norm_before_gate=False)


def per_token_group_fp8(x: Tensor) -> Any:
    return fp8.per_token_group_quant_fp8(x, 128, use_ue8m0=False)
