"""A shipped f32 kernel on which the joint check decides kills."""

import json

import pytest
from conftest import ROOT


@pytest.mark.usefixtures("without_nvcc")
def test_only_shared_errors_show_a_gated_branch_that_is_rounded_to_tf32(numoracle):
    campaign = {
        "generated_variants": False,
        "input_groups": ["normal"],
        "operators": ["round_tf32"],
        "kernels": [str(ROOT / "kernels/tanh_gate/kernel.json")],
    }
    (numoracle.folder / "campaign.json").write_text(json.dumps(campaign))

    numoracle("run", "campaign.json", "--backend", "cpu", "--out", "out")

    report = json.loads((numoracle.folder / "out/report.json").read_text())
    assert report["oracles"]["numoracle"]["false_alarms"] == 0
    decided = {
        mutant["description"]
        for mutant in report["mutants"]
        if "numoracle-regions" in mutant["killed_by"]
        and "numoracle-unshared" not in mutant["killed_by"]
    }
    assert decided == {
        "round `branch[row_start + i]` through tf32",
        "round `opening * value` through tf32",
    }
