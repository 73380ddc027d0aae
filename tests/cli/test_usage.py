"""Slips on the command line, and paths as people lay them out."""

import json

import pytest

SLIPS = {
    "no option '--job'; did you mean '--jobs'": ["run", "campaign.json", "--job", 2],
    "no option '--outt'; did you mean '--out'": ["run", "campaign.json", "--outt=results"],
    "--out is empty": ["run", "campaign.json", "--out", ""],
    "MUTANT_ID is empty": ["replay", "results", ""],
    "`numoracle init scale.cu` drafts one": ["run", "scale.cu"],
    "gone.json: cannot read it": ["report", "results", "--compare-with", "gone.json"],
}


@pytest.mark.parametrize("cause", SLIPS)
def test_a_slip_exits_2_with_its_cause(numoracle, cause):
    assert cause in numoracle(*SLIPS[cause], expect=2).stderr


@pytest.fixture
def scale(project):
    """One build, so that a run is quick."""
    scale = project("scale", "größe und 名前")
    scale.config["generated_variants"] = False
    scale.kernel["mutate"] = False
    return scale


def test_a_bundle_replaces_a_bundle_and_nothing_else(numoracle, scale):
    for path in [scale.save(), scale.folder / "scale.cu", scale.folder / "scale.ref"]:
        before = path.read_bytes()
        assert (
            "would overwrite" in numoracle("bundle", scale.save(), "--out", path, expect=2).stderr
        )
        assert path.read_bytes() == before
    assert "is a folder" in numoracle("bundle", scale.save(), "--out", ".", expect=2).stderr
    for _ in range(2):
        numoracle("bundle", scale.save(), "--out", "scale.bundle")


def test_paths_in_a_linked_config_start_from_its_target(numoracle, scale):
    configs = scale.folder / "configs"
    configs.mkdir()
    scale.kernel.update(source="../scale.cu", reference="../scale.ref")
    (configs / "kernel.json").write_text(json.dumps(scale.kernel))
    scale.config["kernels"] = ["../linked folder/kernel.json"]
    links = {
        numoracle.folder / "linked folder": configs,
        numoracle.folder / "linked.json": scale.save(),
    }
    for link, target in links.items():
        link.symlink_to(target)
    numoracle("bundle", "linked.json", "--out", "scale.bundle")

    for link in links:
        link.unlink()
    flags = ["--backend", "cpu", "--architecture", "sm_89"]
    assert "emulator (sm_89)" in numoracle("run", "scale.bundle", *flags).stdout
