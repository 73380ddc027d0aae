"""The kernels that ship with numoracle, and the campaigns that list them."""

import json
import re

import pytest
from conftest import ROOT


def listed(campaign):
    text = (ROOT / "campaigns" / campaign).read_text()
    return set(re.findall(r"kernels/(\w+)/kernel\.json", text))


def test_the_nightly_campaign_has_every_standard_kernel():
    assert len(listed("standard.json")) >= 20
    assert listed("quick.json") < listed("standard.json") <= listed("nightly.json")


@pytest.mark.usefixtures("without_nvcc")
def test_every_standard_kernel_and_its_written_variant_pass(numoracle, tmp_path):
    names = sorted(listed("standard.json"))
    kernels = [
        {
            "extends": str(ROOT / "kernels" / name / "kernel.json"),
            "types": {"T": ["bf16" if index % 2 else "f16"]},
            "vary": {},
            "mutate": False,
        }
        for index, name in enumerate(names)
    ]
    campaign = {"generated_variants": False, "kernels": kernels}
    (tmp_path / "campaign.json").write_text(json.dumps(campaign))

    numoracle("run", "campaign.json", "--backend", "cpu", "--out", "out")

    report = json.loads((tmp_path / "out/report.json").read_text())
    assert report["oracles"]["numoracle"]["false_alarms"] == 0
    assert report["uncertified_runs"] == 0
    # An original and a variant, on three shapes and the sixteen groups that suit every kernel.
    assert report["correct_runs"] >= len(names) * 2 * 3 * 16
