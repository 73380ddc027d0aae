"""A slice of campaigns/attention.json: every kernel on its smallest shape, and a few mutants."""

import json
import math
import re

import pytest
from conftest import ROOT


def read_config(path):
    return json.loads(re.sub(r"^ *//.*", "", path.read_text(), flags=re.MULTILINE))


def sliced(entry):
    keys = {"extends": entry} if isinstance(entry, str) else entry
    path = ROOT / "campaigns" / keys["extends"]
    smallest = min(read_config(path)["shapes"], key=lambda shape: math.prod(shape.values()))
    is_mutated = "name" not in keys and path.parent.name == "flash_attention"
    operators = ["round_toward_zero", "drop_rescale", "drop_max_subtraction"]
    return keys | {
        "extends": str(path),
        "types": {"T": ["bf16"]},
        "shapes": [smallest],
        "variants": [],
        "vary": {},
        "mutate": is_mutated and {"operators": operators},
    }


@pytest.mark.usefixtures("without_nvcc")
def test_the_attention_kernels_pass_and_a_truncating_store_does_not(numoracle):
    kernels = [sliced(entry) for entry in read_config(ROOT / "campaigns/attention.json")["kernels"]]
    campaign = {"input_groups": ["large", "ramp"], "generated_variants": False, "kernels": kernels}
    (numoracle.folder / "slice.json").write_text(json.dumps(campaign))

    numoracle("run", "slice.json", "--backend", "cpu", "--out", "out")

    report = json.loads((numoracle.folder / "out/report.json").read_text())
    assert len(report["subjects"]) == len(kernels) >= 10
    assert report["correct_runs"] == 3 * len(kernels)
    assert report["oracles"]["numoracle"]["false_alarms"] == 0
    effective = [mutant for mutant in report["mutants"] if mutant["status"] == "effective"]
    assert {"round_toward_zero", "drop_max_subtraction"} <= {m["operator"] for m in effective}
    assert all("numoracle" in mutant["killed_by"] for mutant in effective)
