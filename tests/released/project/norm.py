import torch
import triton
import triton.language as tl


@triton.jit
def norm(y, x, width, eps, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    places = tl.program_id(0) * width + columns
    row = tl.load(x + places, mask=columns < width, other=0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / width + eps)
    tl.store(y + places, row * scale, mask=columns < width)


def run(x, eps, N):
    y = torch.empty_like(x)
    norm[(len(x),)](y, x, N, eps, BLOCK=32)
    return y
