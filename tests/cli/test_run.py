"""Campaigns from end to end, on the emulator."""

import json
import shutil

import pytest
from conftest import ROOT


def run(numoracle, campaign, *flags, expect=0):
    result = numoracle("run", campaign, "--backend", "cpu", "--out", "out", *flags, expect=expect)
    return result, json.loads((numoracle.folder / "out/report.json").read_text())


@pytest.mark.usefixtures("without_nvcc")
def test_the_quick_campaign_beats_each_baseline_but_tuned_which_has_false_alarms(numoracle):
    result, report = run(numoracle, ROOT / "campaigns/quick.json")
    ours = report["oracles"]["numoracle"]
    assert report["effective_mutants"] >= 200
    assert ours["false_alarms"] == 0
    assert ours["killed"] >= 0.95 * report["effective_mutants"]
    baselines = {n: counts for n, counts in report["oracles"].items() if "numoracle" not in n}
    # `tuned` is fitted to these very runs, and pays for its kills on the shifted inputs.
    assert baselines.pop("tuned")["false_alarms"] > 0
    assert set(baselines) == {"torch", "vllm", "kernelbench", "liger", "twice-eager", "nmse"}
    for name, counts in baselines.items():
        assert ours["killed"] > counts["killed"], name
        assert ours["subtle_killed"] > counts["subtle_killed"], name
    assert "builds (" in result.stderr and "\r" not in result.stderr


def test_a_bundle_runs_without_its_sources_and_replays(numoracle, project):
    scale = project("scale", "a folder with spaces, ü")
    numoracle("bundle", scale.save(), "--out", "scale.bundle")
    listed = numoracle("mutants", scale.save()).stdout.splitlines()
    shutil.rmtree(scale.folder)

    _, report = run(numoracle, "scale.bundle")
    assert sorted(line.split("\t")[0] for line in listed) == sorted(
        mutant["id"] for mutant in report["mutants"]
    )
    killed = next(mutant for mutant in report["mutants"] if "numoracle" in mutant["killed_by"])
    assert killed["file"] == "scale.cu"
    assert "\n+" in numoracle("mutants", "scale.bundle", "--diff", killed["id"]).stdout
    assert "REJECT" in numoracle("replay", "out", killed["id"], "--backend", "cpu").stdout
    assert "no mutants have the id" in numoracle("replay", "out", "nothing", expect=2).stderr


def test_a_truncating_store_exits_1_and_says_where(numoracle, project):
    scale = project("scale")
    scale.replace("scale.cu", "static_cast<T>(", "__float2bfloat16_rz(")
    scale.kernel["mutate"] = False
    result, report = run(numoracle, scale.save(), expect=1)
    assert report["oracles"]["numoracle"]["false_alarms"] > 0
    assert "y[" in result.stdout and "truncating store" in result.stdout


def test_an_original_that_leaves_its_buffer_exits_1_and_kills_nothing(numoracle, project):
    scale = project("scale")
    scale.kernel["launch"][0]["grid"] = ["M + 1"]
    result, report = run(numoracle, scale.save(), expect=1)
    assert "fault" in result.stdout
    assert report["oracles"]["numoracle"]["killed"] == 0


def test_a_mutant_on_a_line_that_never_runs_is_marked_unreached(numoracle, project):
    scale = project("scale")
    scale.replace(
        "scale.cu",
        "  const float factor",
        "  if (n > 999) {\n y[n] = 1.5f * sum;\n }\n float factor",
    )
    scale.kernel["mutate"] = {"lines": [16]}
    _, report = run(numoracle, scale.save())
    idle = [mutant for mutant in report["mutants"] if mutant["status"] == "no_effect"]
    assert idle and all(mutant["reached"] is False for mutant in idle)


def test_every_kind_of_buffer_and_argument_reaches_the_kernel(numoracle, project):
    _, report = run(numoracle, project("features").save())
    assert report["correct_runs"] == 2
    assert report["oracles"]["ours"]["false_alarms"] == 0


def test_a_write_to_padding_is_a_crash(numoracle, project):
    features = project("features")
    features.kernel["launch"][2]["args"].append(1)
    assert "padding of doubled" in run(numoracle, features.save(), expect=1)[0].stdout


def fault_under_a_macro(scale):
    """Makes the kernel wrong if FAULTY is set, as `config.h` beside it does."""
    scale.replace(
        "scale.cu", "  const float factor", "#if FAULTY\n  sum = 1;\n#endif\n  const float factor"
    )
    scale.kernel["mutate"] = False
    scale.config["generated_variants"] = False
    (scale.folder / "config.h").write_text("#define FAULTY 1\n")


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ("-include config.h", 1),
        ("-DOTHER=1,FAULTY", 1),
        ("-Xcompiler=-fPIC,-DFAULTY", 1),
        ("-DFAULTY -U FAULTY -include cstdint", 0),
        ("-include absent.h", 2),
    ],
)
@pytest.mark.usefixtures("without_nvcc")
def test_every_way_to_set_a_macro_reaches_the_kernel(numoracle, project, flags, code):
    scale = project("scale")
    fault_under_a_macro(scale)
    scale.kernel["compile_commands"] = "compile_commands.json"
    entry = {
        "directory": str(scale.folder),
        "file": "scale.cu",
        "command": f"nvcc {flags} scale.cu",
    }
    (scale.folder / "compile_commands.json").write_text(json.dumps([entry]))
    numoracle("run", scale.save(), "--backend", "cpu", expect=code)


def test_a_missing_header_is_named_and_is_read_once_it_is_there(numoracle, project):
    scale = project("scale")
    fault_under_a_macro(scale)
    scale.replace("scale.cu", "#include <cuda_fp16.h>", '#include "made.h"')
    command = ("run", scale.save(), "--backend", "cpu")
    assert "'made.h' file not found" in numoracle(*command).stdout
    (scale.folder / "config.h").rename(scale.folder / "made.h")
    numoracle(*command, expect=1)


def test_a_header_that_comes_to_hide_another_is_read(numoracle, project):
    scale = project("scale")
    fault_under_a_macro(scale)
    (scale.folder / "headers").mkdir()
    (scale.folder / "headers/made.h").write_text("")
    scale.kernel["include"] = ["headers"]
    scale.replace("scale.cu", "#include <cuda_fp16.h>", '#include "made.h"')
    command = ("run", scale.save(), "--backend", "cpu")
    numoracle(*command)
    (scale.folder / "config.h").rename(scale.folder / "made.h")
    numoracle(*command, expect=1)


@pytest.mark.parametrize(
    "deep", ["(" * 3000 + "eps" + ")" * 3000, "+".join(20000 * ["eps"])], ids=["nested", "chained"]
)
def test_a_very_deep_expression_is_refused(numoracle, project, deep):
    scale = project("scale")
    scale.replace("scale.cu", "+ eps", "+ " + deep)
    assert "scale.cu" in numoracle("mutants", scale.save(), expect=2, timeout=60).stderr


def test_build_settings_come_from_compile_commands(numoracle, project):
    features = project("features")
    del features.kernel["include"]
    features.kernel.update(defines=["Element=T"], compile_commands="compile_commands.json")
    command = "nvcc -I headers '-DGAIN=(1 + 1)' --use_fast_math -Xcompiler -fPIC -c features.cu"
    entry = {"directory": str(features.folder), "file": "features.cu", "command": command}
    (features.folder / "compile_commands.json").write_text(json.dumps([entry]))
    assert "`math precise`" in run(numoracle, features.save())[0].stdout
