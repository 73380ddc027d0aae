"""A slice of campaigns/triton.json: two of Liger-Kernel's operators, as released."""

import json
import re
import subprocess
import sys
from pathlib import Path

CAMPAIGNS = Path(__file__).resolve().parents[2] / "campaigns"


def test_released_triton_kernels_pass_and_their_mutants_do_not(tmp_path):
    text = re.sub(r"^//.*", "", (CAMPAIGNS / "triton.json").read_text(), flags=re.MULTILINE)
    kernels = [
        kernel
        | {key: str(CAMPAIGNS / kernel[key]) for key in ("python", "reference")}
        | {
            "shapes": kernel["shapes"][:1],
            "mutate": {"operators": ["drop_epsilon", "round_toward_zero"]},
        }
        for kernel in json.loads(text)["kernels"]
        if kernel["name"] in ("liger_rms_norm", "liger_swiglu")
    ]
    campaign = {"input_groups": ["small"], "generated_variants": False, "kernels": kernels}
    (tmp_path / "slice.json").write_text(json.dumps(campaign))

    command = ["run", "slice.json", "--backend", "cpu", "--jobs", "1", "--out", "out"]
    subprocess.run([sys.executable, "-m", "numoracle", *command], cwd=tmp_path, check=True)

    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["correct_runs"] == 2 * 2
    assert report["oracles"]["numoracle"]["false_alarms"] == 0
    assert all(subject["effective_mutants"] > 0 for subject in report["subjects"].values())
    assert report["oracles"]["numoracle"]["killed"] == report["effective_mutants"]
