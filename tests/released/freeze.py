"""freeze.py PROGRAM FOLDER: stores in FOLDER what a release writes, for later releases to open.

Run it with the Python in which that release's package is installed, in an empty working folder.
The working folder's path ends up inside the bundles.
"""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numoracle
import torch

HERE = Path(__file__).resolve().parent
PROGRAM, FOLDER = (Path(argument).resolve() for argument in sys.argv[1:])
COMMANDS = "audit bundle calibrate check doctor init merge mutants replay report run submit"
EMULATED = ("--backend", "cpu", "--cache-size", "0")


def run(*arguments, expect=0):
    environment = {**os.environ, "NUMORACLE_PYTHON": sys.executable}
    done = subprocess.run([PROGRAM, *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout


def keep(source, name=None):
    target = FOLDER / (name or source)
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def freeze_campaigns():
    for name in ("cuda", "triton"):
        run("run", f"{name}.json", "--out", name, *EMULATED)
        for file in ("campaign.bundle", "results.sqlite", "report.json"):
            keep(f"{name}/{file}")
    keep("cuda/report.csv")
    for shard in (0, 1):
        run("run", "cuda.json", "--shard", f"{shard}/2", "--out", f"shard-{shard}", *EMULATED)
        keep(f"shard-{shard}/results.sqlite")
    run("run", "every_key.json", "--out", "first", *EMULATED, expect=1)
    shutil.copy("first/report.json", "accepted.json")
    run("run", "every_key.json", "--out", "every_key", *EMULATED)
    keep("every_key/campaign.bundle")
    keep("every_key/report.json")


def freeze_checks():
    inputs = numoracle.make_inputs("norm.ref", T="bf16", M=4, N=32, eps=1e-6, device="cpu")
    x = inputs["x"].float()
    exact = x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)
    truncated = (exact.view(torch.int32) & -0x10000).view(torch.float32).bfloat16()
    try:
        numoracle.assert_conforms("norm.ref", inputs, y=truncated, profile="profile.json")
    except numoracle.Rejected as failure:
        keep(failure.path, "failure.safetensors")
    failure = FOLDER / "failure.safetensors"
    (FOLDER / "check.json").write_text(run("check", failure, "--json", expect=1))
    (FOLDER / "audit.json").write_text(run("audit", failure, "--json"))


def flags_of(command):
    """Each flag, with its choices if it has any."""
    flag = re.compile(r"^  (--[a-z-]+)(?: :\{(.*?)\})?", re.MULTILINE)
    found = flag.findall(run(command, "--help"))
    return {name: choices.split(",") if choices else [] for name, choices in found}


def describe(value):
    if inspect.isclass(value):
        bases = [base.__name__ for base in value.__mro__[1:] if base.__module__ == "builtins"]
        return {"bases": bases, "fields": list(getattr(value, "__dataclass_fields__", []))}
    parameters = inspect.signature(value).parameters.values()
    return {"parameters": [[p.name, p.kind.name, repr(p.default)] for p in parameters]}


def freeze_interface():
    interface = {
        "commands": {command: flags_of(command) for command in COMMANDS.split()},
        "python": {name: describe(getattr(numoracle, name)) for name in numoracle.__all__},
        "input_groups": list(numoracle.input_groups()),
    }
    (FOLDER / "interface.json").write_text(json.dumps(interface) + "\n")


shutil.copytree(HERE / "project", ".", dirs_exist_ok=True)
shutil.copy(FOLDER / "profile.json", ".")
freeze_campaigns()
freeze_checks()
freeze_interface()
