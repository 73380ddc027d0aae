"""A campaign in another kernel language, whose worker knows only docs/protocol.md."""

import json
import shlex
import sys
from pathlib import Path

import pytest

RUN = ("run", "kernel.json", "--backend", "cpu", "--jobs", 1, "--out", "out")


@pytest.fixture
def toy(numoracle):
    """Writes the campaign, and gives the mutants of a run of it by their operators."""
    program = numoracle.folder / "toy"
    words = [sys.executable, "-IS", str(Path(__file__).with_name("tiny_worker.py"))]
    program.write_text(f"#!/bin/sh\nexec {shlex.join(words)}\n")
    program.chmod(0o755)
    numoracle.env["NUMORACLE_PYTHON"] = str(program)

    def run(comment="", precision="f32", expect=0, **keys):
        (numoracle.folder / "scale.toy").write_text(f"y = x * 2  {comment}\n")
        reference = f"input x: f32[N]\nprecision {precision}\noutput y: f32[N] = x * 2\n"
        (numoracle.folder / "scale.ref").write_text(reference)
        kernel = {"name": "scale", "python": "scale.toy:scale", "reference": "scale.ref"}
        kernel |= {"shapes": [{"N": 8}], **keys}
        (numoracle.folder / "kernel.json").write_text(json.dumps(kernel))
        result = numoracle(*RUN, expect=expect)
        if expect != 0:
            return result.stderr
        report = json.loads((numoracle.folder / "out/report.json").read_text())
        return {mutant["operator"]: mutant for mutant in report["mutants"]}

    return run


def test_every_reply_of_the_worker_reaches_the_report(toy):
    mutants = toy()
    assert "numoracle" in mutants["nudge_constant"]["killed_by"]
    assert "torch" in mutants["negate"]["killed_by"]
    assert mutants["times_one"]["status"] == "no_effect"
    assert mutants["divide_by_zero"]["status"] == "crashed"
    assert mutants["garble"]["status"] == "not_compiled"


def test_the_parent_applies_limits_comments_and_the_reference(toy):
    assert set(toy(mutate={"operators": ["constant", "drop_barrier"]})) == {"nudge_constant"}
    assert "nudge_constant" not in toy(precision="bf16")
    mutants = toy("# numoracle: skip negate,garble known")
    assert [name for name in sorted(mutants) if mutants[name]["status"] == "suppressed"] == [
        "garble",
        "negate",
    ]
    assert "scale.toy:1:12: unknown operator 'negat'" in toy("# numoracle: skip negat", expect=2)


@pytest.mark.parametrize(("how", "cause"), [("dying", "died twice"), ("saying so", "disk is full")])
def test_a_failure_of_the_worker_is_no_result(numoracle, toy, how, cause):
    numoracle.env["FAIL"] = how
    assert cause in toy(expect=4)
    del numoracle.env["FAIL"]
    assert "numoracle" in toy()["negate"]["killed_by"]


def test_results_are_kept_only_while_the_state_is_the_same(numoracle, toy):
    toy()
    assert "0 to run" in numoracle("run", "out/campaign.bundle", *RUN[2:]).stderr
    numoracle.env["OFFSET"] = "1"
    numoracle("run", "out/campaign.bundle", *RUN[2:], expect=1)
