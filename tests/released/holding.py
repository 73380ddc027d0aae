"""What the tests of released formats share. docs/compatibility.md says what they hold."""

import json
from pathlib import Path

PROJECT = Path(__file__).parent / "project"
FORMAT_1 = Path(__file__).parent / "format1"

# These are sentences for people, which a release may reword or add to.
PROSE = {"version", "warnings", "message", "text", "detail"}


def released(name):
    return json.loads((FORMAT_1 / name).read_text())


def lost(old, new, path="", skip=()):
    """The places where `new` lacks or changes something of `old`. It may have more fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        missing = [f"{path}.{key} is missing" for key in old if key not in new]
        kept = [key for key in old if key in new and key not in skip]
        return missing + [
            p for key in kept for p in lost(old[key], new[key], f"{path}.{key}", skip)
        ]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [place for i, pair in pairs for place in lost(*pair, f"{path}[{i}]", skip)]
    return [] if old == new else [f"{path}: {old!r} became {new!r}"]


def fields(value, path=""):
    """The path and the kind of every field, at any depth."""
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    return {(path, "number" if type(value) in (int, float) else type(value).__name__)}


def verdicts(report):
    """By id: what became of each build, and whether numoracle rejected it."""
    builds = report["mutants"] + report["correct_builds"]
    return {build["id"]: (build["status"], bool(build.get("exposed_by"))) for build in builds}
