"""A release's Python calls still work, and its Triton bundle still runs."""

import inspect
import json
import subprocess
import sys

import numoracle
import pytest
import torch
from holding import FORMAT_1, PROJECT, fields, released, verdicts

INTERFACE = released("interface.json")


@pytest.mark.parametrize(("name", "was"), INTERFACE["python"].items())
def test_a_name_keeps_its_released_form(name, was):
    value = getattr(numoracle, name)
    if inspect.isclass(value):
        assert set(was["bases"]) <= {base.__name__ for base in value.__mro__}
        assert set(was["fields"]) <= set(getattr(value, "__dataclass_fields__", []))
        return
    now = [
        [p.name, p.kind.name, repr(p.default)] for p in inspect.signature(value).parameters.values()
    ]
    assert [parameter for parameter in now if parameter in was["parameters"]] == was["parameters"]


def test_the_released_calls_give_the_released_results():
    assert set(INTERFACE["input_groups"]) <= set(numoracle.input_groups())
    reference = PROJECT / "norm.ref"
    inputs = numoracle.make_inputs(reference, T="bf16", M=4, N=32, eps=1e-6, device="cpu")

    @numoracle.checked(reference)
    def norm(x, eps):
        return (
            (x.double() * torch.rsqrt(x.double().square().mean(-1, True) + eps)).float().bfloat16()
        )

    y = norm(**inputs)
    assert numoracle.assert_conforms(reference, numoracle.snapshot(x=inputs["x"]), eps=1e-6, y=y)
    with pytest.raises(numoracle.Rejected) as failure:
        numoracle.assert_conforms(reference, inputs, y=y * 1.01)
    assert failure.value.path.endswith(".safetensors")
    assert {"verdict", "outputs", "worst"} <= failure.value.result.details.keys()
    assert {path for path, _ in fields(released("check.json")) if path.startswith(".outputs")} <= {
        path for path, _ in fields(dict(failure.value.result.details))
    }

    # The same seed draws the same inputs, so the audit finds the same faults.
    found = [(fault.kind, fault.rejected) for fault in numoracle.audit(reference, inputs).faults]
    assert found == [
        (fault["kind"], fault["rejected"]) for fault in released("audit.json")["faults"]
    ]


def run_numoracle(*arguments):
    command = [sys.executable, "-m", "numoracle", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_released_triton_bundle_runs_with_its_verdicts(tmp_path):
    bundle = FORMAT_1 / "triton/campaign.bundle"
    run_numoracle("run", bundle, "--out", tmp_path / "out", "--backend", "cpu", "--jobs", "1")
    report = json.loads((tmp_path / "out/report.json").read_text())
    assert verdicts(report) == verdicts(released("triton/report.json"))


def test_the_same_triton_source_gives_the_released_ids():
    listing = run_numoracle("mutants", PROJECT / "triton.json").split()
    assert {mutant["id"] for mutant in released("triton/report.json")["mutants"]} <= set(listing)
