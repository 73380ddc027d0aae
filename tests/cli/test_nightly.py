"""Long runs: they survive being stopped, split into shards, skip what is done, and meet gates."""

import json
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
import tiny

CPU = ["--backend", "cpu"]
UNCACHED = ["--cache-size", 0]


@pytest.fixture
def whole(tmp_path_factory):
    return tiny.finished(tmp_path_factory)


@pytest.fixture
def command(whole):
    return ["run", whole / "tiny.bundle", "--out", "out", *CPU, *UNCACHED]


@pytest.fixture
def warm(numoracle, whole):
    """The campaign's files and a cache that holds all its results."""
    results = "cache/numoracle/campaigns"
    shutil.copytree(whole / results, numoracle.folder / results)
    return tiny.write_campaign(numoracle.folder)


def assert_undisturbed(numoracle, whole, out="out"):
    assert tiny.reports_in(numoracle.folder / out) == tiny.reports_in(whole / "out")


def children_of(process):
    children = []
    for task in Path(f"/proc/{process.pid}/task").iterdir():
        with suppress(OSError):
            children += map(int, (task / "children").read_text().split())
    return children


def is_running(pid):
    with suppress(OSError):
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    return False


def start_until_midway(numoracle, command):
    process = numoracle.start(*command)
    tiny.wait_until(
        lambda: tiny.stored_records(numoracle.folder / "out") > 0 and children_of(process)
    )
    return process


def test_three_shards_merged_equal_one_run(numoracle, whole):
    shards = [f"shard{index}" for index in range(3)]
    for index, out in enumerate(shards):
        numoracle("run", whole / "tiny.bundle", "--shard", f"{index}/3", "--out", out, *CPU)
        assert "pending" in {
            m["status"] for m in tiny.read_report(numoracle.folder / out)["mutants"]
        }
    numoracle("merge", *reversed(shards), "--out", "out")
    assert_undisturbed(numoracle, whole)

    assert "1/3" in numoracle("merge", shards[0], shards[2], "--out", "x", expect=2).stderr
    other = tiny.write_campaign(numoracle.folder, seed=2)
    numoracle("run", other, "--shard", "1/3", "--out", "other", "--max-time", 0, *CPU, expect=None)
    mixed = numoracle("merge", shards[0], "other", shards[2], "--out", "x", expect=2)
    assert "seed" in mixed.stderr


def test_twenty_kills_at_random_moments_change_nothing(numoracle, whole, command):
    moments = random.Random(1)
    kills = 0
    longest_wait = 0.05
    while kills < 20:
        with numoracle.start(*command) as process:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=moments.uniform(0, longest_wait))
            process.kill()
        if process.returncode == -signal.SIGKILL:
            kills += 1
            longest_wait *= 1.2  # Whatever the machine's speed, the kills reach every phase.
        else:
            assert process.returncode == 0
            assert_undisturbed(numoracle, whole)
            shutil.rmtree(numoracle.folder / "out")
            longest_wait /= 2
    numoracle(*command)
    assert_undisturbed(numoracle, whole)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_nothing_behind_and_resumes(numoracle, whole, command, stop):
    temporary = numoracle.folder / "temporary"
    temporary.mkdir()
    numoracle.env["TMPDIR"] = str(temporary)
    with start_until_midway(numoracle, command) as process:
        workers = children_of(process)
        process.send_signal(stop)
        assert process.wait() == -stop
        tiny.wait_until(lambda: not any(map(is_running, workers)), seconds=10)
    # Nothing can tidy up after SIGKILL but the next run.
    assert any(temporary.iterdir()) == (stop == signal.SIGKILL)
    assert "pending" in numoracle("report", "out").stdout
    assert " 0 done before" not in numoracle(*command).stderr
    assert not any(temporary.iterdir())
    assert_undisturbed(numoracle, whole)


def test_a_dead_worker_and_a_second_run_do_not_disturb_the_first(numoracle, whole, command):
    with start_until_midway(numoracle, command) as process:
        process.send_signal(signal.SIGSTOP)
        try:
            os.kill(children_of(process)[0], signal.SIGKILL)
            assert "another run" in numoracle(*command, expect=2).stderr
        finally:
            process.send_signal(signal.SIGCONT)
        errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert_undisturbed(numoracle, whole)


def test_a_full_disk_is_reported_and_loses_nothing(numoracle, whole, command):
    limit = (whole / "out/results.sqlite").stat().st_size * 3 // 4

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    assert "results.sqlite" in numoracle(*command, expect=4, preexec_fn=fill_the_disk).stderr
    assert tiny.stored_records(numoracle.folder / "out") > 0
    numoracle(*command)
    assert_undisturbed(numoracle, whole)


def test_a_newer_store_or_bundle_is_refused(numoracle, whole, command):
    shutil.copytree(whole / "out", numoracle.folder / "out")
    with closing(sqlite3.connect(numoracle.folder / "out/results.sqlite")) as store:
        store.execute("PRAGMA user_version = 99")
    assert "format 99" in numoracle(*command, expect=2).stderr
    assert "format 99" in numoracle("merge", "out", "--out", "x", expect=2).stderr

    bundle = {**json.loads((whole / "tiny.bundle").read_text()), "format": 99}
    (numoracle.folder / "newer.bundle").write_text(json.dumps(bundle))
    assert "format 99" in numoracle("run", "newer.bundle", expect=2).stderr


def test_only_a_changed_kernel_runs_again(numoracle, whole, warm):
    assert ", 0 to run" in numoracle("run", warm, "--out", "out", *CPU).stderr
    assert_undisturbed(numoracle, whole)

    (numoracle.folder / "blend.cu").write_text(tiny.BLEND.replace("square", "squared"))
    errors = numoracle("run", warm, "--out", "again", *CPU).stderr
    report = tiny.read_report(numoracle.folder / "again")
    builds = report["mutants"] + report["correct_builds"]
    assert f", {sum(build['kernel'] == 'blend' for build in builds)} to run" in errors


def test_since_mutates_only_the_changed_lines(numoracle, warm):
    git = ["git", "-C", numoracle.folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "-q"], ["add", "*.cu"], ["commit", "-qm", "Add the kernels"]):
        subprocess.run(git + step, check=True)
    tiny.write_campaign(numoracle.folder, gates={"min_kill_rate": 0.5})
    assert "passed min_kill_rate" in numoracle("run", warm, "--since", "HEAD", *CPU).stdout

    (numoracle.folder / "blend.cu").write_text(tiny.BLEND.replace("0.3f * square", "square * 0.3f"))
    numoracle("run", warm, "--since", "HEAD", "--out", "out", *CPU)
    mutants = tiny.read_report(numoracle.folder / "out")["mutants"]
    assert {(mutant["file"], mutant["line"]) for mutant in mutants} == {("blend.cu", 4)}


def test_max_time_marks_what_is_pending_and_no_gate_passes(numoracle):
    numoracle("run", tiny.write_campaign(numoracle.folder), "--max-time", 0, *CPU, expect=3)
    campaign = tiny.write_campaign(numoracle.folder, gates={"min_kill_rate": 0})
    stopped = numoracle("run", campaign, "--out", "out", "--max-time", 0, *CPU, expect=1)
    assert "FAILED min_kill_rate: undecided" in stopped.stdout
    assert {m["status"] for m in tiny.read_report(numoracle.folder / "out")["mutants"]} == {
        "pending"
    }


def test_a_campaigns_gates_set_the_exit_code(numoracle, whole, warm):
    gates = {"min_kill_rate": 0.5, "compare_with": str(whole / "out/report.json")}
    tiny.write_campaign(numoracle.folder, gates=gates)
    assert "passed no_new_survivor" in numoracle("run", warm, *CPU).stdout
    tiny.write_campaign(numoracle.folder, gates={"oracle": "liger", "min_kill_rate": 1})
    assert "FAILED min_kill_rate" in numoracle("run", warm, *CPU, expect=1).stdout
