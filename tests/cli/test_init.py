"""`numoracle init`, and the tutorial that starts with it."""

import json
import os
import re
import subprocess

from conftest import ROOT


def test_the_tutorial_runs_as_written(numoracle, tmp_path):
    page = (ROOT / "docs/tutorial.md").read_text()
    script = "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    env = {**numoracle.env, "PATH": f"{numoracle.path.parent}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-e", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    for shown in re.findall(r"```text\n(.*?)```", page, re.DOTALL):
        assert shown in done.stdout
    assert "toward zero" in done.stdout.partition("REJECT")[2]
    for folder in ("results", "tighter"):
        report = json.loads((tmp_path / folder / "report.json").read_text())
        assert report["oracles"]["numoracle"]["false_alarms"] == 0
        assert report["oracles"]["numoracle"]["killed"] > report["oracles"]["torch"]["killed"]


AWKWARD = """
struct Affine { float gain; float shift; };
__global__ void first() {}
namespace ops {
template <typename T, int kBlock, bool kFast = false>
__global__ void affine(T* output, const T* input, const float* mean, Affine by, int count,
                       const float* unused = nullptr) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) output[i] = T((float(input[i]) - mean[i]) * by.gain + by.shift + OFFSET);
}
}
"""


def test_a_draft_runs_once_its_formula_is_in_and_is_never_overwritten(numoracle, tmp_path):
    (tmp_path / "my kernel.cu").write_text(AWKWARD)
    command = ["init", "my kernel.cu", "--kernel", "affine", "--define", "OFFSET=0", "--out", "é"]
    assert "--kernel: first" in numoracle(*command).stdout
    config, reference = tmp_path / "é/kernel.json", tmp_path / "é/affine.ref"
    drafted = json.loads(config.read_text())
    assert drafted["launch"][0]["kernel"] == "ops::affine<T, 256>"
    assert "affine.ref:" in numoracle("run", config, expect=2).stderr

    formula = "(input - mean_) * by_gain + by_shift"
    reference.write_text(reference.read_text().replace("TODO", formula))
    config.write_text(json.dumps({**drafted, "mutate": {"operators": ["conversion"]}}))
    numoracle("run", config, "--backend", "cpu", "--out", "out")

    assert "kernel.json exists" in numoracle(*command, expect=2).stderr
    config.unlink()
    assert "affine.ref exists" in numoracle(*command, expect=2).stderr
    assert formula in reference.read_text()
    assert not config.exists()


def test_a_file_without_kernels_is_refused(numoracle, tmp_path):
    (tmp_path / "host.cu").write_text("int main() {}\n")
    assert "no __global__ function" in numoracle("init", "host.cu", expect=2).stderr
    assert not (tmp_path / "kernel.json").exists()
