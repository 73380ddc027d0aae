"""A campaign of one line and two mutants, for the tests that need many runs."""

import json

KERNEL = """\
__global__ void scale(float* y, const float* x) { y[threadIdx.x] = x[threadIdx.x] * 3.0f + 1.0f; }
"""
RUN = ["run", "c.json", "--backend", "cpu", "--jobs", 1]


def write_campaign(folder, value="x * 3 + 1", kernel=None, **keys):
    """Writes c.json. `value` is the reference's, and `kernel` holds keys to add to the kernel's."""
    (folder / "k.cu").write_text(KERNEL)
    (folder / "k.ref").write_text(f"input x: f32[N]\noutput y: f32[N] = {value}\n")
    launch = {"kernel": "scale", "grid": [1], "block": ["N"], "args": ["y", "x"]}
    files = {"source": "k.cu", "reference": "k.ref"}
    scale = {"name": "scale", **files, "shapes": [{"N": 32}], "launch": [launch], **(kernel or {})}
    small = {"input_groups": [], "operators": ["swap_arithmetic"], "generated_variants": False}
    (folder / "c.json").write_text(json.dumps({**small, "kernels": [scale], **keys}))
