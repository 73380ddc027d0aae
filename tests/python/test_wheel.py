"""The installed wheel can be published, and brings what a machine with no toolkit needs."""

import re
from importlib.metadata import distribution
from pathlib import Path

import numoracle

WHEEL = distribution("numoracle")


def test_the_wheel_is_tagged_for_manylinux_and_any_python():
    tags = re.findall(r"^Tag: (.*)", WHEEL.read_text("WHEEL"), re.MULTILINE)
    assert tags and all(tag.startswith("py3-none-manylinux") for tag in tags)


def test_the_cuda_extra_has_the_packages_that_the_build_script_takes():
    listing = Path(__file__).resolve().parents[2] / "scripts/packages/cuda-requirements.txt"
    needed = re.findall(r"^([\w-]+)==", listing.read_text(), re.MULTILINE)
    extra = [re.match(r"[\w-]+", line)[0] for line in WHEEL.requires if 'extra == "cuda"' in line]
    assert sorted(extra) == sorted(needed) != []


def test_the_package_knows_its_version():
    assert numoracle.__version__ == WHEEL.version
