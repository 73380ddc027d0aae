"""The noise test and the resolution, in `check` and in campaigns."""

import json

import numpy as np
import pytest
import tiny
from safetensors.numpy import save_file

pytestmark = pytest.mark.usefixtures("without_nvcc")

TOTAL = """\
__global__ void total(float* y, const float* x, int width) {
  float sum = 0.0f;
  for (int i = 0; i < width; ++i) {
    sum += x[blockIdx.x * width + i];
  }
  y[blockIdx.x] = sum * GAIN;
}
"""
SUM = "input x: f32[M, N]\noutput y: f32[M] = sum(x)\n"


def write_total(folder, gain, reference=SUM, mutate=False, **keys):
    (folder / "total.cu").write_text(TOTAL.replace("GAIN", gain))
    (folder / "total.ref").write_text(reference)
    kernel = {
        "name": "total",
        "source": "total.cu",
        "reference": "total.ref",
        "shapes": [{"M": 4, "N": 8192}],
        "launch": [{"kernel": "total", "grid": ["M"], "block": [1], "args": ["y", "x", "N"]}],
        **({} if mutate else {"mutate": False}),
    }
    campaign = {"input_groups": ["normal"], "generated_variants": False, "kernels": [kernel]}
    (folder / "total.json").write_text(json.dumps(campaign | keys))
    return ["run", "total.json", "--backend", "cpu", "--jobs", 1]


def test_check_tells_evidence_from_proof(numoracle, tmp_path):
    (tmp_path / "sum.ref").write_text(SUM)
    x = np.random.default_rng(1).standard_normal((4, 8192), dtype=np.float32)

    def check(gain, *options, expect):
        save_file({"x": x, "y": x.sum(-1) * np.float32(gain)}, tmp_path / "t.safetensors")
        arguments = "check", "sum.ref", "t.safetensors", *options
        details = json.loads(numoracle(*arguments, "--json", expect=expect).stdout)
        return numoracle(*arguments, expect=expect).stdout, details

    text, details = check(1.001, expect=1)
    assert text.startswith("REJECT sum.ref")
    assert "evidence, not proof" in text
    assert details["rejected_by"] == "noise"
    assert details["noise"]["factor"] > 1
    assert check(2, expect=1)[1]["rejected_by"] == "regions"
    both, alone = check(1, expect=0)[1], check(1.001, "--regions-only", expect=0)[1]
    assert both["resolution"] < 0.001 < alone["resolution"]
    assert "noise" not in alone


def test_a_campaign_scores_the_regions_beside_both_tests(numoracle, tmp_path):
    command = write_total(tmp_path, "1.001f")
    assert "noise test" in numoracle(*command, "--out", "both", expect=1).stdout
    alarms = tiny.read_report(tmp_path / "both")["correct_builds"][0]["false_alarms"]
    assert "numoracle" in alarms
    assert "numoracle-regions" not in alarms

    numoracle("bundle", "total.json", "--regions-only", "--out", "total.bundle")
    numoracle("run", "total.bundle", *command[2:], "--out", "flag")
    numoracle(*write_total(tmp_path, "1.001f", regions_only=True), "--out", "key")
    for folder in ("flag", "key"):
        assert "numoracle-regions" not in (tmp_path / folder / "report.json").read_text()


def test_a_gate_holds_the_resolution(numoracle, tmp_path):
    command = write_total(tmp_path, "1.0f", gates={"max_resolution": 0.001})
    numoracle(*command, "--out", "both")
    failed = numoracle(*command, "--regions-only", "--out", "alone", expect=1)
    assert "error of scale of 0.001 in 0 of 1 subjects" in " ".join(failed.stdout.split())


def test_survivors_of_wide_regions_are_one_finding(numoracle, tmp_path):
    loose = SUM.replace("sum(x)", "approximate(sum(x), absolute=1e4)")
    command = write_total(tmp_path, "1.0f", loose, mutate=True)
    printed = " ".join(numoracle(*command, "--out", "out", expect=None).stdout.split())
    hidden = [m for m in tiny.read_report(tmp_path / "out")["mutants"] if m.get("hidden_by_width")]
    assert hidden
    assert f"one cause of some survivors, which are not listed: {len(hidden)} in total" in printed
    assert not any(mutant["id"] in printed for mutant in hidden)
