"""The reference language's names for PyTorch's dtypes."""

import torch

from numoracle import _tensors

FORMATS = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.bfloat16: "bf16",
    torch.float16: "f16",
    torch.float8_e4m3fn: "e4m3",
    torch.float8_e5m2: "e5m2",
    torch.float8_e4m3fnuz: "e4m3fnuz",
    torch.float8_e5m2fnuz: "e5m2fnuz",
    torch.float8_e8m0fnu: "e8m0",
    torch.int8: "i8",
    torch.uint8: "u8",
    torch.int16: "i32",
    torch.uint16: "i32",
    torch.int32: "i32",
    torch.int64: "i64",
    torch.bool: "bool",
}

# Eager PyTorch computes on these in f32 and rounds each operator's result. A kernel need not.
HALVES = {torch.bfloat16: "bf16", torch.float16: "f16"}

# A variable of one of these names would hide a format.
FORMAT_WORDS = frozenset(
    {*FORMATS.values(), *map(_tensors.dtype_name, FORMATS), "tf32", "e2m1", "e4m3fn", "ue8m0"}
    | {"double", "float", "half", "fp64", "fp32", "fp16", "fp8_e4m3", "fp8_e5m2", "fp4_e2m1"}
)
