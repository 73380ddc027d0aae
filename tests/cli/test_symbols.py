"""Inputs that the host code puts in __constant__ and __device__ variables."""

import json

import pytest


def test_every_build_reads_the_symbols_of_its_own_input(numoracle, project):
    numoracle("run", project("filter").save())
    report = json.loads((numoracle.folder / "numoracle-out/report.json").read_text())
    assert report["correct_runs"] > 2
    assert report["oracles"]["numoracle"]["killed"] > 0
    assert report["warnings"] == []


@pytest.mark.parametrize(
    ("symbol", "taps", "cause"),
    [("c_tap", 3, "no __constant__ or __device__ variable 'c_tap'"), ("c_taps", 9, "has 32 bytes")],
)
def test_a_symbol_that_cannot_hold_its_input_exits_2(numoracle, project, symbol, taps, cause):
    wrong = project("filter")
    wrong.kernel.update(mutate=False, shapes=[{"N": 30, "K": taps}])
    wrong.kernel["buffers"]["taps"]["symbol"] = symbol
    assert cause in numoracle("run", wrong.save(), "--backend", "cpu", expect=2).stderr


def test_an_input_that_no_kernel_gets_is_named_beside_the_rejection(numoracle, project):
    forgetful = project("filter")
    forgetful.config["generated_variants"] = False
    forgetful.kernel["mutate"] = False
    del forgetful.kernel["buffers"]["taps"]
    printed = numoracle("run", forgetful.save(), "--backend", "cpu", expect=1).stdout
    assert "the reference reads taps, but no launch passes it" in printed
    assert "had no mutants to judge" in printed and "0/0" not in printed
