"""Fixtures for the tests that run the program as a user does."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Program:
    """Runs numoracle in a scratch folder, with a cache of its own."""

    path = Path(os.environ.get("NUMORACLE_PROGRAM", ROOT / "build/bin/numoracle"))

    def __init__(self, folder):
        self.folder = folder
        self.env = {**os.environ, "XDG_CACHE_HOME": str(folder / "cache")}

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        defaults = {"cwd": self.folder, "env": self.env, **pipes}
        return subprocess.Popen([self.path, *map(str, arguments)], **{**defaults, **options})

    def __call__(self, *arguments, expect=0, timeout=600, **options):
        """The finished process. `expect` is its exit code, or None for any."""
        with self.start(*arguments, **options) as process:
            try:
                out, errors = process.communicate(timeout=timeout)
            finally:
                process.kill()
        assert expect in (None, process.returncode), f"exit {process.returncode}\n{out}\n{errors}"
        return subprocess.CompletedProcess(arguments, process.returncode, out, errors)


@pytest.fixture(scope="session")
def preambles(tmp_path_factory):
    return tmp_path_factory.mktemp("preambles")


@pytest.fixture
def numoracle(tmp_path, preambles):
    """CUDA's own headers take a second to precompile, so all tests share that part of the cache."""
    (tmp_path / "cache/numoracle").mkdir(parents=True)
    (tmp_path / "cache/numoracle/preambles").symlink_to(preambles)
    return Program(tmp_path)


@pytest.fixture(scope="session")
def toolkit_without_nvcc(tmp_path_factory):
    """The toolkit of the nvcc in PATH, less its programs; None if there is no such toolkit."""
    nvcc = shutil.which("nvcc")
    root = Path(nvcc).resolve().parents[1] if nvcc else None
    if root is None or not (root / "lib64").is_dir() or not (root / "include").is_dir():
        return None
    folder = tmp_path_factory.mktemp("toolkit")
    for part in ("include", "lib64"):
        (folder / part).symlink_to(root / part)
    return folder


@pytest.fixture
def without_nvcc(numoracle, toolkit_without_nvcc):
    """The check against nvcc takes a second for each kernel, so tests of many leave it out."""
    if toolkit_without_nvcc:
        numoracle.env["CUDA_HOME"] = str(toolkit_without_nvcc)


class Project:
    """A copy of a folder of projects/, for a test to change."""

    def __init__(self, name, folder):
        shutil.copytree(Path(__file__).parent / "projects" / name, folder, dirs_exist_ok=True)
        self.folder = folder
        self.config = json.loads((folder / "campaign.json").read_text())
        self.kernel = self.config["kernels"][0]

    def save(self):
        """Writes the config, and gives its path."""
        path = self.folder / "campaign.json"
        path.write_text(json.dumps(self.config, indent=1))
        return path

    def replace(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))


@pytest.fixture
def project(tmp_path):
    return lambda name, folder="project": Project(name, tmp_path / folder)
