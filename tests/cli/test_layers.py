"""Each library uses only those that its CMakeLists.txt names, directly or through others."""

import re

import pytest
from conftest import ROOT, Program


class Layers:
    """The list of libraries that CMake wrote into the build folder."""

    def __init__(self, text):
        rows = [line.split(";") for line in text.splitlines()]
        self.folders = {name: ROOT / folder for name, folder, *_ in rows}
        self.named = {name: set(used) - {""} for name, _, *used in rows}

    def reached(self, name):
        return {name}.union(*(self.reached(used) for used in self.named.get(name, ())))

    def holder(self, file):
        """The library of the deepest folder above a file."""
        above = [name for name, folder in self.folders.items() if folder in file.parents]
        return max(above, key=lambda name: len(self.folders[name].parts))


@pytest.fixture
def layers():
    listing = Program.path.parents[1] / "layers.txt"
    if not listing.exists():
        pytest.skip("the program is not in its build folder")
    return Layers(listing.read_text())


def test_no_include_reaches_a_library_that_is_not_named(layers):
    includes = [
        (file, ROOT / header if header.startswith("mutators/") else ROOT / "lib" / header)
        for folder in ("lib", "mutators")
        for file in (ROOT / folder).rglob("*.[ch]pp")
        for header in re.findall(r'^#include "(\w+/.*)"', file.read_text(), re.MULTILINE)
    ]
    assert len(includes) > 500
    assert [
        f"{file} includes {header}"
        for file, header in includes
        if layers.holder(header) not in layers.reached(layers.holder(file))
    ] == []


def test_a_report_needs_neither_sqlite_nor_a_device(layers):
    heavy = {"SQLite::SQLite3", "numoracle::device", "numoracle::compile"}
    assert heavy <= layers.reached("numoracle::campaign")
    assert not heavy & layers.reached("numoracle::report")
