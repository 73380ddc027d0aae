"""numoracle doctor, calibrate without a GPU, and the installed program."""

import json
import subprocess

import pytest


def test_doctor_names_every_part_and_passes_without_a_gpu(numoracle):
    numoracle.env["CUDA_VISIBLE_DEVICES"] = ""
    lines = numoracle("doctor").stdout.splitlines()
    states = {line.split()[1]: line.split()[0] for line in lines if not line.startswith(" ")}
    assert list(states) == ["toolkit", "libclang", "nvcc", "gpu", "cache"]
    assert (states["toolkit"], states["libclang"], states["gpu"]) == ("ok", "ok", "missing")


def test_doctor_says_how_to_get_a_missing_part(numoracle):
    numoracle.env["NUMORACLE_LIBCLANG"] = str(numoracle.folder / "absent.so")
    said = numoracle("doctor", "libclang", expect=4).stdout
    assert "absent.so" in said
    assert "apt-get install libclang" in said


def test_doctor_tries_the_toolkit_that_it_finds(numoracle):
    for name in ("include/cuda_fp16.h", "lib/libnvrtc.so"):
        path = numoracle.folder / "broken" / name
        path.parent.mkdir(parents=True)
        path.touch()
    numoracle.env["CUDA_HOME"] = str(numoracle.folder / "broken")
    assert "broken/lib/libnvrtc.so" in numoracle("doctor", "toolkit", expect=4).stdout


def test_calibrate_needs_a_gpu(numoracle):
    numoracle.env["CUDA_VISIBLE_DEVICES"] = ""
    assert "no GPU" in numoracle("calibrate", "--out", "profile.json", expect=4).stderr
    assert not (numoracle.folder / "profile.json").exists()


def test_the_archive_runs_a_campaign_wherever_it_is_unpacked(numoracle):
    config = numoracle.path.parents[1] / "CPackConfig.cmake"
    if not config.exists():
        pytest.skip("the program is not in a build folder")
    subprocess.run(["cpack", "--config", config, "-B", numoracle.folder], check=True)
    (archive,) = numoracle.folder.glob("numoracle-*.tar.gz")
    subprocess.run(["tar", "-xf", archive, "-C", numoracle.folder], check=True)
    unpacked = numoracle.folder / archive.name.removesuffix(".tar.gz")
    home = unpacked.rename(numoracle.folder / "an other plaçe")
    numoracle.path = home / "bin/numoracle"

    linked = subprocess.check_output(["ldd", numoracle.path], text=True).splitlines()
    (sqlite,) = (line for line in linked if "libsqlite3" in line)
    assert str(home) in sqlite

    kernel = {
        "extends": str(home / "share/numoracle/kernels/swiglu/kernel.json"),
        "types": {"T": ["bf16"]},
        "variants": [],
        "mutate": {"operators": ["conversion"]},
    }
    campaign = {"kernels": [kernel], "input_groups": ["normal"], "generated_variants": False}
    (numoracle.folder / "campaign.json").write_text(json.dumps(campaign))
    numoracle("run", "campaign.json", "--backend", "cpu", "--out", "out")
    report = json.loads((numoracle.folder / "out/report.json").read_text())
    assert report["oracles"]["numoracle"]["killed"] > 0
