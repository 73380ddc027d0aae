"""Every view of a real result, read back by an independent parser or by Chromium."""

import csv
import io
import json
import os
import shutil
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import jsonschema
import pytest
import tiny
from playwright.sync_api import expect, sync_playwright
from tiny import HOSTILE


@pytest.fixture
def result(tmp_path_factory):
    return tiny.finished(tmp_path_factory) / "out"


@pytest.fixture
def report(result):
    return tiny.read_report(result)


@pytest.fixture
def view(numoracle):
    def render(report, name):
        (numoracle.folder / "report.json").write_text(json.dumps(report))
        return numoracle("report", "report.json", "--format", name).stdout

    return render


@pytest.fixture
def hostile(report):
    """The report, with markup, a formula and shell syntax in each text that a user controls."""
    text = json.dumps(report)
    for name in ["normalise", "normalise.cu", "small", "torch"]:
        text = text.replace(json.dumps(name), json.dumps(HOSTILE + name))
    report = json.loads(text)
    report.update(campaign=HOSTILE, device=HOSTILE, warnings=[HOSTILE])
    report["gates"] = {"gate": {"passed": False, "message": HOSTILE, "offenders": [HOSTILE]}}
    report["sources"] = {name: HOSTILE + text for name, text in report["sources"].items()}
    for mutant in report["mutants"]:
        mutant.update(id=HOSTILE + mutant["id"], description=HOSTILE, diff=f"-{HOSTILE}\n+\x1b\n")
        if "rejection" in mutant:
            mutant["rejection"]["text"] = HOSTILE
    return report


def effective(report):
    return [mutant for mutant in report["mutants"] if mutant["status"] == "effective"]


def missed_by(report, oracle):
    return [mutant for mutant in effective(report) if oracle not in mutant["killed_by"]]


def test_the_totals_are_the_sums_of_their_parts(report):
    assert report["effective_mutants"] == len(effective(report)) > 20
    assert report["correct_runs"] == sum(build["runs"] for build in report["correct_builds"])
    for oracle, counts in report["oracles"].items():
        assert counts["killed"] == len(effective(report)) - len(missed_by(report, oracle))
        for parts, key in [("families", "killed"), ("groups", "false_alarms")]:
            assert counts[key] == sum(t["oracles"][oracle][key] for t in report[parts].values())


@pytest.mark.parametrize(
    ("name", "file"),
    [("json", "report.json"), ("html", "report.html"), ("junit", "junit.xml")],
)
def test_report_json_alone_gives_each_view_again(view, result, report, name, file):
    assert view(report, name) == (result / file).read_text()


def test_gates_on_the_command_line_set_the_exit_code(numoracle, result, report):
    numoracle("report", result, "--min-kill-rate", 0.5, "--compare-with", result)
    failed = numoracle("report", result, "--min-kill-rate", 1, "--oracle", "liger", expect=1)
    assert "FAILED min_kill_rate" in failed.stdout
    coarsest = max(subject["resolution"] for subject in report["subjects"].values())
    numoracle("report", result, "--max-resolution", coarsest)
    numoracle("report", result, "--max-resolution", coarsest / 2, expect=1)

    lost = next(mutant for mutant in report["mutants"] if "numoracle" in mutant["killed_by"])
    lost["killed_by"].remove("numoracle")
    (numoracle.folder / "later.json").write_text(json.dumps(report))
    gated = numoracle("report", "later.json", "--compare-with", result, expect=1)
    assert lost["id"] in gated.stdout.partition("FAILED no_new_survivor")[2]
    compared = numoracle("report", result, "--against", "later.json")
    assert "| effective, killed | effective, survives |" in compared.stdout


def test_a_file_that_is_no_report_is_refused(numoracle, result):
    assert "missing" in numoracle("report", "missing", expect=2).stderr
    assert "not a report" in numoracle("report", result.parent / "tiny.json", expect=2).stderr


def test_csv_has_a_row_for_each_mutant_and_no_formula(view, hostile):
    rows = list(csv.DictReader(io.StringIO(view(hostile, "csv"))))
    assert [row["id"] for row in rows] == ["'" + mutant["id"] for mutant in hostile["mutants"]]
    killed = sum(row["killed_by_numoracle"] == "1" for row in rows)
    assert killed == hostile["oracles"]["numoracle"]["killed"]
    assert not [cell for row in rows for cell in row.values() if cell.startswith(tuple("=+-@"))]


def test_junit_fails_the_survivors_and_keeps_text(view, hostile):
    killed = next(mutant for mutant in hostile["mutants"] if "numoracle" in mutant["killed_by"])
    killed["killed_by"].remove("numoracle")
    root = ElementTree.fromstring(view(hostile, "junit"))
    assert root.get("name") == HOSTILE
    failed = {case.get("name") for case in root.iterfind("*/testcase[failure]")}
    assert failed == {"gate", *(mutant["id"] for mutant in missed_by(hostile, "numoracle"))}
    for suite in root:
        assert int(suite.get("tests")) == len(suite)
        assert int(suite.get("failures")) == len(suite.findall("*/failure"))


def test_stryker_replacements_give_the_diffs(view, report):
    diffs = {mutant["id"]: mutant["diff"] for mutant in report["mutants"]}
    checked = 0
    for file in json.loads(view(report, "stryker"))["files"].values():
        for mutant in file["mutants"]:
            start, end = mutant["location"]["start"], mutant["location"]["end"]
            if "replacement" in mutant and start["line"] == end["line"]:
                line = file["source"].split("\n")[start["line"] - 1]
                before, after = line[: start["column"] - 1], line[end["column"] - 1 :]
                assert (before + mutant["replacement"] + after).strip() in diffs[mutant["id"]]
                checked += 1
    assert checked > len(diffs) / 2


def test_stryker_follows_the_published_schema(view, hostile):
    if "NUMORACLE_STRYKER_SCHEMA" not in os.environ:
        pytest.skip("NUMORACLE_STRYKER_SCHEMA does not name mutation-testing-report-schema.json")
    schema = json.loads(Path(os.environ["NUMORACLE_STRYKER_SCHEMA"]).read_text())
    statuses = ["pending", "not_compiled", "suppressed", "crashed", "no_effect", "duplicate"]
    for mutant, status in zip(hostile["mutants"], statuses, strict=False):
        mutant.update(status=status, reached=False)
    jsonschema.validate(json.loads(view(hostile, "stryker")), schema)


@pytest.fixture(scope="module")
def browser():
    if shutil.which("chromium") is None:
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_page(browser, view, tmp_path):
    """Opens a report offline. Any error, dialog or request for another file fails the test."""
    problems = []
    context = browser.new_context(offline=True)

    def open_report(report):
        file = tmp_path / "report.html"
        file.write_text(view(report, "html"))
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda it: it.url == file.as_uri() or problems.append(it.url))
        page.goto(file.as_uri())
        return page

    yield open_report
    context.close()
    assert problems == []


def show_one(page, mutant):
    page.select_option("#view", "all")
    page.fill("#search", mutant["id"])
    return page.locator("#source .mutant")


def test_the_page_leads_with_what_the_chosen_tolerance_misses(open_page, report):
    page = open_page(report)
    for oracle in ["torch", "liger"]:
        page.select_option("#tolerance", oracle)
        missed = len(missed_by(report, oracle))
        alarms = report["oracles"][oracle]["false_alarms"]
        expect(page.locator(".card").nth(0)).to_contain_text(f"{oracle} misses{missed} of")
        expect(page.locator(".card").nth(1)).to_contain_text(f"cries wolf on{alarms} of")
        expect(page.locator("#count")).to_have_text(f"{missed} of {len(report['mutants'])} mutants")
    expect(page.locator("#tradeoff circle.pair")).to_have_count(400)
    page.get_by_text("See the survivors").click()
    expect(page.locator("#count")).to_contain_text(f"{len(missed_by(report, 'numoracle'))} of")


def test_the_page_says_what_the_score_is_worth(open_page, report):
    mutant = next(mutant for mutant in report["mutants"] if mutant["status"] == "effective")
    mutant.update(killed_by=[], hidden_by_width=True)
    edit = {"subject": "blend", "description": "use `__expf`", "file": "blend.cu", "line": 1}
    report["permitted_edits"] = [{"operator": "fast_intrinsic", **edit}]
    page = open_page(report)
    expect(page.locator("#answer")).to_contain_text(f"{report['distinct_outputs']} distinct")
    expect(page.locator("#notes")).to_contain_text("1 fast_intrinsic")
    expect(page.locator("#notes")).to_contain_text("Least error of scale")
    page.get_by_text("the 1 that wide regions hide").click()
    expect(page.locator("#count")).to_contain_text("1 of")


def test_the_page_draws_a_rejection_and_keeps_text_as_text(open_page, hostile):
    mutant = next(m for m in hostile["mutants"] if m.get("rejection", {}).get("elements"))
    mutant["rejection"]["elements"] = [["a", 1, 1, 2], ["b", 3, 1, 2], ["c", "nan", "-inf", 2]]
    page = open_page(hostile)
    shown = show_one(page, mutant)
    expect(shown.locator(".regions .inside")).to_have_count(1)
    expect(shown.locator(".regions .outside")).to_have_count(2)
    expect(shown.locator(".removed")).to_have_text("-" + HOSTILE)
    expect(shown.locator(".rejection pre")).to_have_text(HOSTILE)
    expect(page.locator("h1")).to_contain_text(HOSTILE)
    expect(page.locator("#alerts .warning")).to_have_text(HOSTILE)
    expect(page.locator("script")).to_have_count(2)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_page_opens_with_a_false_alarm_and_shows_changes(open_page, report):
    rejection = {"group": "small", "shape": "N=8", "text": "one step low", "elements": []}
    report["correct_builds"][0].update(false_alarms={"numoracle": 1}, rejection=rejection)
    lists = dict.fromkeys(["exposed_by", "noticed_by", "noticed_on_normal", "fix_rejected_by"], [])
    change = {"subject": "blend", "label": "widen", "result": "fault_exposed", "differs": True}
    report.update(mutants=[], changes=[{**change, **lists}])
    page = open_page(report)
    expect(page.locator("main > :first-child")).to_contain_text("one step low")
    expect(page.locator("#changes")).to_contain_text("fault exposed, fix accepted")


def test_a_page_of_ten_thousand_mutants_holds_only_what_is_open(open_page, report):
    few = report["mutants"]
    for mutant in few:
        mutant.pop("rejection", None)
    report["mutants"] = [{**few[n % len(few)], "id": f"mutant-{n}."} for n in range(10_000)]
    page = open_page(report)
    page.select_option("#view", "all")
    expect(page.locator("#count")).to_have_text("10,000 of 10,000 mutants")
    page.locator("details.line > summary").first.click()
    expect(page.locator("#source .mutant")).to_have_count(30)
    assert page.locator("*").count() < 3000
    expect(show_one(page, report["mutants"][-1])).to_contain_text("mutant-9999.")
