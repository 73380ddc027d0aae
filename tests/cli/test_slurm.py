"""`numoracle submit`, against a real Slurm that scripts/with-slurm starts on loopback."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
import tiny
from conftest import ROOT


@pytest.fixture(scope="module")
def cluster():
    """The environment in which Slurm's commands find the private cluster."""
    if os.geteuid() != 0 or not all(map(shutil.which, ["munged", "slurmctld", "slurmd"])):
        pytest.skip("a private Slurm needs root, munge, slurmctld and slurmd")
    command = [ROOT / "scripts/with-slurm", "sh", "-c", 'echo "$SLURM_CONF"; cat']
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as process:
        config = process.stdout.readline().strip()
        assert config, "Slurm did not start"
        yield {"SLURM_CONF": config}


@pytest.fixture
def slurm(cluster, numoracle):
    numoracle.env.update(cluster)

    def run(*command):
        return subprocess.check_output(command, env=numoracle.env, text=True).strip()

    return run


def test_three_shards_give_one_runs_reports_in_a_folder_of_any_name(
    numoracle, slurm, tmp_path_factory
):
    whole = tiny.finished(tmp_path_factory)
    out = numoracle.folder / 'it\'s "%j" $(touch pwned) `touch pwned`; <a>\n#SBATCH --hold'
    options = ["--shards", 3, "--backend", "cpu", "--sbatch=--partition=main", "--wait"]
    done = numoracle("submit", whole / "tiny.json", "--out", out, *options)
    assert "Kills and false alarms" in done.stdout
    assert tiny.reports_in(out) == tiny.reports_in(whole / "out")
    assert len(list(out.glob("slurm/shard-*.log"))) == 3
    assert not list(numoracle.folder.rglob("pwned"))


def test_a_requeued_shard_resumes_and_the_merge_waits(numoracle, slurm, tmp_path_factory):
    whole = tiny.finished(tmp_path_factory)
    out = numoracle.folder / "out"
    options = ["--shards", 1, "--backend", "cpu"]
    submitted = numoracle("submit", whole / "tiny.bundle", "--out", out, *options)
    task = dict(line.split() for line in submitted.stdout.splitlines())["shards"] + "_0"

    # Frozen, the shard cannot finish before Slurm acts. Slurm wakes a job to end it.
    tiny.wait_until(lambda: tiny.stored_records(out / "shard-0-of-1") > 0)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").samefile(out) and (process / "exe").samefile(numoracle.path):
                os.kill(int(process.name), signal.SIGSTOP)
    slurm("scontrol", "requeue", task)
    tiny.wait_until(lambda: "JobState=PENDING" in slurm("scontrol", "show", "job", task))
    assert not (out / "shard-0-of-1/report.json").exists()

    tiny.wait_until(lambda: slurm("squeue", "--noheader") == "")
    second_try = (out / "slurm/shard-0.log").read_text().partition("REQUEUE")[2]
    assert re.search(r" [1-9]\d* done before", second_try)
    assert tiny.reports_in(out) == tiny.reports_in(whole / "out")


def test_a_refusal_of_sbatch_is_passed_on(numoracle, slurm, tmp_path_factory):
    bundle = tiny.finished(tmp_path_factory) / "tiny.bundle"
    options = ["--shards", 2, "--shard-sbatch=--partition=absent"]
    assert "absent" in numoracle("submit", bundle, "--out", "out", *options, expect=4).stderr
    assert slurm("squeue", "--noheader") == ""
