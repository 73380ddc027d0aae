"""PyTorch's fused attention kernels conform to std:attention on every input group."""

import numoracle
import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

if not torch.cuda.is_available():
    pytest.skip("no GPU", allow_module_level=True)

SHAPES = {
    "causal": {"B": 1, "H": 2, "G": 2, "M": 160, "S": 160, "D": 64, "E": 64, "causal": 1},
    "decode": {"B": 2, "H": 2, "G": 2, "M": 4, "S": 1000, "D": 128, "E": 128, "causal": 0},
}


@pytest.mark.filterwarnings("ignore::numoracle.WideRegionsWarning")
@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@pytest.mark.parametrize("dtype", ["bf16", "f16"])
@pytest.mark.parametrize("backend", ["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def test_attention_conforms(numoracle_inputs, backend, dtype, shape):
    inputs = numoracle_inputs("std:attention", T=dtype, device="cuda", **shape)
    with sdpa_kernel(getattr(SDPBackend, backend)):
        y = torch.nn.functional.scaled_dot_product_attention(
            inputs["q"], inputs["k"], inputs["v"], is_causal=bool(shape["causal"])
        )
    numoracle.assert_conforms("std:attention", inputs, y=y)
