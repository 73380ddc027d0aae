"""What a release stored still opens, and its flags, keys, ids and exit codes still work."""

import csv
import json
import re
import shutil

import pytest
from holding import FORMAT_1, PROJECT, PROSE, fields, lost, released, verdicts

EMULATED = ("--backend", "cpu", "--jobs", "1")


def copy_of(numoracle, folder, *names):
    """A scratch output folder with only these of the released files."""
    target = numoracle.folder / folder
    target.mkdir(exist_ok=True)
    for name in names:
        shutil.copy(FORMAT_1 / name, target)
    return target


def report_of(numoracle, result):
    return json.loads(numoracle("report", result, "--format", "json").stdout)


@pytest.mark.parametrize("name", ["cuda", "triton", "every_key"])
def test_a_released_report_opens_whole(numoracle, name):
    report = f"{name}/report.json"
    assert lost(released(report), report_of(numoracle, FORMAT_1 / report)) == []


def test_a_released_report_gives_every_view(numoracle):
    for view in released("interface.json")["commands"]["report"]["--format"]:
        assert "norm" in numoracle("report", FORMAT_1 / "cuda/report.json", "--format", view).stdout


def test_the_csv_keeps_its_released_columns(numoracle):
    text = numoracle("report", FORMAT_1 / "cuda/report.json", "--format", "csv").stdout
    old, new = (
        list(csv.DictReader(table.splitlines(keepends=True)))
        for table in ((FORMAT_1 / "cuda/report.csv").read_text(), text)
    )
    assert lost(old, new) == []


@pytest.mark.parametrize("name", ["cuda", "triton"])
def test_a_released_store_opens_whole(numoracle, name):
    folder = copy_of(numoracle, "out", f"{name}/results.sqlite")
    assert lost(released(f"{name}/report.json"), report_of(numoracle, folder), skip=PROSE) == []


def test_released_shards_merge_into_the_released_report(numoracle):
    shards = [
        copy_of(numoracle, shard, f"{shard}/results.sqlite", "cuda/campaign.bundle")
        for shard in ("shard-0", "shard-1")
    ]
    numoracle("merge", *shards, "--out", "out")
    assert lost(released("cuda/report.json"), report_of(numoracle, "out"), skip=PROSE) == []


def test_a_mutant_of_a_released_folder_replays(numoracle):
    folder = copy_of(numoracle, "out", "cuda/results.sqlite", "cuda/campaign.bundle")
    mutants = released("cuda/report.json")["mutants"]
    killed = next(mutant for mutant in mutants if mutant.get("exposed_by"))
    replay = numoracle("replay", folder, killed["id"], "--backend", "cpu", expect=None)
    assert "REJECT" in replay.stdout


def test_a_released_bundle_runs_with_its_verdicts_and_fields(numoracle):
    numoracle("run", FORMAT_1 / "cuda/campaign.bundle", "--out", "out", *EMULATED)
    old, new = released("cuda/report.json"), report_of(numoracle, "out")
    assert verdicts(new) == verdicts(old)
    assert fields(old) - fields(new) == set()
    numoracle("report", "out", "--compare-with", FORMAT_1 / "cuda/report.json")


def test_the_same_sources_give_the_released_ids(numoracle):
    listing = numoracle("mutants", PROJECT / "cuda.json").stdout
    listing += numoracle("mutants", PROJECT / "cuda.json", "--variants").stdout
    report = released("cuda/report.json")
    edits = report["mutants"] + [b for b in report["correct_builds"] if not b["original"]]
    assert len(edits) > 20
    assert {edit["id"] for edit in edits} - set(listing.split()) == set()


def test_every_released_config_key_still_works(numoracle):
    shutil.copytree(PROJECT, numoracle.folder, dirs_exist_ok=True)
    shutil.copy(FORMAT_1 / "every_key/report.json", numoracle.folder / "accepted.json")
    numoracle("run", "every_key.json", "--out", "out", *EMULATED)
    old, new = released("every_key/report.json"), report_of(numoracle, "out")
    assert verdicts(new) == verdicts(old)
    assert new["correct_runs"] == old["correct_runs"]
    assert new["changes"][0]["result"] == "fault_exposed"
    assert fields(old) - fields(new) == set()


def test_a_released_failure_replays_whole(numoracle):
    failure = FORMAT_1 / "failure.safetensors"
    verdict = json.loads(numoracle("check", failure, "--json", expect=1).stdout)
    assert lost(released("check.json"), verdict, skip=PROSE) == []
    audit = json.loads(numoracle("audit", failure, "--json").stdout)
    assert lost(released("audit.json"), audit, skip=PROSE) == []


def test_a_released_profile_gives_its_regions(numoracle):
    tensors = (PROJECT / "norm.ref", FORMAT_1 / "failure.safetensors", "--set", "eps=1e-6")

    def worst(*profile):
        verdict = json.loads(numoracle("check", *tensors, *profile, "--json", expect=1).stdout)
        return verdict["worst"]

    assert (
        lost(released("check.json")["worst"], worst("--profile", FORMAT_1 / "profile.json")) == []
    )
    assert lost(released("check.json")["worst"], worst()) != []


@pytest.mark.parametrize(("command", "flags"), released("interface.json")["commands"].items())
def test_a_command_keeps_its_released_flags(numoracle, command, flags):
    usage = numoracle(command, "--help").stdout
    for flag, choices in flags.items():
        (line,) = re.findall(rf"^ +{flag}(?![\w-]).*", usage, re.MULTILINE)
        assert all(choice in line for choice in choices)


def test_the_exit_codes_keep_their_meaning(numoracle):
    failure, report = FORMAT_1 / "failure.safetensors", FORMAT_1 / "cuda/report.json"
    for name, value in [
        ("accepted", "x"),
        ("rejected", "-x"),
        ("inconclusive", "exp(abs(x) * 1e30)"),
    ]:
        reference = f"input x: bf16[M, N]\noutput y: bf16[M, N] = {value}\n"
        (numoracle.folder / f"{name}.ref").write_text(reference)
    tensors = (f"x={failure}:x", f"y={failure}:x")
    numoracle("check", "accepted.ref", *tensors, expect=0)
    numoracle("check", "rejected.ref", *tensors, expect=1)
    numoracle("report", report, "--oracle", "ours", "--min-kill-rate", "1", expect=1)
    numoracle("check", "absent.ref", *tensors, expect=2)
    numoracle("run", "--no-such-flag", expect=2)
    numoracle("check", "inconclusive.ref", *tensors, expect=3)
    numoracle.env["CUDA_VISIBLE_DEVICES"] = ""
    numoracle("run", FORMAT_1 / "cuda/campaign.bundle", "--backend", "gpu", expect=4)
