"""The kernel under test is the one that nvcc builds for the device."""

import json
import shutil
from pathlib import Path

import pytest

# It is right only for a target with no suffix, and only if each field arrives in its place.
KERNEL = """\
struct Count { unsigned low : 3, high : 9; };
template <typename Base> struct Settings : Base { float high; };
__global__ void twice(float* y, const float* x, Settings<Count> s) {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(__CUDA_ARCH_FAMILY_SPECIFIC__)
  *y = 3 * *x;
#else
  *y = (s.low == 5 && s.Count::high == 300 ? s.high : 0) * *x;
#endif
}
"""
FAT = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a"


def campaign(numoracle, **keys):
    (numoracle.folder / "k.cu").write_text(KERNEL)
    (numoracle.folder / "k.ref").write_text("input x: f32[N]\noutput y: f32[N] = 2 * x\n")
    args = ["y", "x", {"low": 5, "Count::high": 300, "high": 2}]
    kernel = {"name": "k", "source": "k.cu", "reference": "k.ref", "shapes": [{"N": 1}], **keys}
    kernel.update(
        mutate=False, launch=[{"kernel": "twice", "grid": [1], "block": [1], "args": args}]
    )
    config = {"kernels": [kernel], "input_groups": ["normal"], "generated_variants": False}
    (numoracle.folder / "c.json").write_text(json.dumps(config))
    return "c.json"


def run(numoracle, path, *flags, expect):
    """Gives what is printed, and the report's subject."""
    result = numoracle("run", path, "--backend", "cpu", "--out", "out", *flags, expect=expect)
    report = json.loads((numoracle.folder / "out/report.json").read_text())
    return " ".join(result.stdout.split()), report["subjects"]["k"]


def test_a_bundle_takes_the_image_that_each_device_would_load(numoracle):
    numoracle("bundle", campaign(numoracle, flags=[FAT]), "--out", "k.bundle")
    _, subject = run(numoracle, "k.bundle", expect=1)
    assert subject["target"] == "sm_90a"
    printed, subject = run(numoracle, "k.bundle", "--architecture", 89, expect=0)
    assert subject["target"] == "sm_80"
    assert "make the bundle again with --architecture 89" in printed


def test_a_kernel_for_another_device_is_emulated_as_on_that_device(numoracle):
    printed, subject = run(numoracle, campaign(numoracle, architecture="sm_100f"), expect=1)
    assert subject["target"] == "sm_100f"
    assert "the emulator imitates sm_100" in printed


def test_a_toolkit_with_no_bin_folder_serves_and_the_report_says_what_it_could_not_check(numoracle):
    nvcc = shutil.which("nvcc")
    if nvcc is None:
        pytest.skip("needs a whole CUDA Toolkit to take parts from")
    toolkit = numoracle.folder / "toolkit"
    toolkit.mkdir()
    for part in Path(nvcc).resolve().parents[1].iterdir():
        if part.name != "bin":
            (toolkit / part.name).symlink_to(part)
    numoracle.env["CUDA_HOME"] = str(toolkit)
    printed, subject = run(numoracle, campaign(numoracle), expect=0)
    assert (subject["target"], subject["unchecked"]) == ("sm_90", "the toolkit has no nvcc")
    assert "the toolkit has no nvcc" in printed
