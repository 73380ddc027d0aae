"""Tensor files as inputs, of which a bundle keeps only the elements that are used."""

import json

import numpy as np
import pytest

# It agrees with the reference only where x is the corner of `whole()`.
KERNEL = """\
__global__ void corner(float* y, const float* x) {
  y[blockIdx.x * 3 + threadIdx.x] = 1000 * blockIdx.x + threadIdx.x;
}
"""
RUN = ("--backend", "cpu", "--jobs", 1)


def whole():
    return (1000 * np.arange(500)[:, None] + np.arange(1000)).astype(np.float32)


def write_campaign(folder, **keys):
    (folder / "corner.cu").write_text(KERNEL)
    (folder / "corner.ref").write_text("input x: f32[M, 3]\noutput y: f32[M, 3] = x\n")
    kernel = {"name": "corner", "source": "corner.cu", "reference": "corner.ref", "mutate": False}
    launch = {"kernel": "corner", "grid": ["M"], "block": [3], "args": ["y", "x"]}
    kernel |= {
        "shapes": [{"M": 2}, {"M": 4}],
        "launch": [launch],
        "inputs": {"x": {"file": "x.npy"}},
    }
    campaign = {"input_groups": [], "generated_variants": False, "kernels": [kernel], **keys}
    (folder / "campaign.json").write_text(json.dumps(campaign))


@pytest.mark.parametrize(
    "stored", [np.asarray, lambda x: np.asfortranarray(x.astype(">f8"))], ids=["plain", "odd"]
)
def test_a_bundle_keeps_the_corner_that_is_used_and_no_more(numoracle, stored):
    write_campaign(numoracle.folder, input_groups=[{"name": "real", "files": {"x": "x.npy"}}])
    np.save(numoracle.folder / "x.npy", stored(whole()))
    numoracle("bundle", "campaign.json", "--out", "corner.bundle")
    (numoracle.folder / "x.npy").unlink()
    assert (numoracle.folder / "corner.bundle").stat().st_size < whole().nbytes / 50
    assert "0 false alarms in 4 correct" in numoracle("run", "corner.bundle", *RUN).stdout


def test_only_a_change_to_a_used_element_runs_again(numoracle):
    write_campaign(numoracle.folder)
    x = whole()
    for place, expect, builds in [((4, 0), 0, 1), ((0, 3), 0, 0), ((3, 2), 1, 1)]:
        x[place] = -1
        np.save(numoracle.folder / "x.npy", x)
        assert f"{builds} to run" in numoracle("run", "campaign.json", *RUN, expect=expect).stderr


def test_a_captured_tensor_that_no_kernel_takes_is_named(numoracle):
    files = {"x": "x.npy", "y": "x.npy", "bais": "x.npy"}
    write_campaign(numoracle.folder, input_groups=[{"name": "real", "files": files}])
    np.save(numoracle.folder / "x.npy", whole())
    errors = numoracle("mutants", "campaign.json").stderr
    assert "no kernel has a tensor input for 'bais' of the input group 'real'" in errors
