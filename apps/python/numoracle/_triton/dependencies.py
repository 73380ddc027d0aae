"""The files that a subject's host code rests on, so that an edit to one is noticed."""

import ast
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

_recordings: list[set[Path]] = []


def is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:32]


@cache
def imports_in(path: Path) -> list[str]:
    """Every name that may be a module, in functions too. A relative one starts with its dots."""
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (f"{node.module}." if node.module else "")
            names += [start + alias.name for alias in node.names]
    return names


def _sources_along(name: str) -> Iterator[tuple[str, Path]]:
    """The module's file after those of its packages, found without running any of them."""
    top, *rest = name.split(".")
    if top in sys.stdlib_module_names or top in ("numoracle", "torch", "triton"):
        return
    spec = importlib.util.find_spec(top)
    while spec is not None:
        if spec.origin and spec.origin.endswith(".py") and not is_installed(Path(spec.origin)):
            yield spec.name, Path(spec.origin)
        if not rest or not spec.submodule_search_locations:
            return
        folders = list(spec.submodule_search_locations)
        spec = importlib.machinery.PathFinder.find_spec(f"{spec.name}.{rest.pop(0)}", folders)


def project_modules(entry: str) -> dict[str, Path]:
    """The file of each module that `entry` may import, but for installed ones.

    They are read from the source, since what a process has imported depends on its other subjects.
    """
    found: dict[str, Path] = {}
    pending = [entry]
    while pending:
        with suppress(ImportError, KeyError, SyntaxError, ValueError):  # It is never reached.
            for name, path in _sources_along(pending.pop()):
                if name not in found:
                    found[name] = path
                    package = name if path.stem == "__init__" else name.rpartition(".")[0]
                    pending += [importlib.util.resolve_name(n, package) for n in imports_in(path)]
    return dict(sorted(found.items()))


def _note_reading(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _recordings:
        path, _, flags = arguments
        if isinstance(path, str | Path) and flags & os.O_ACCMODE == os.O_RDONLY:
            _recordings[-1].add(Path(os.path.abspath(path)))


sys.addaudithook(_note_reading)


@contextmanager
def files_read() -> Iterator[set[Path]]:
    _recordings.append(set())
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()
