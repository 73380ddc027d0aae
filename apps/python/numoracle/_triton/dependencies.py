"""The files and variables that a subject's host code rests on, so that any change is noticed."""

import ast
import hashlib
import importlib.machinery
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any
from unittest import mock

# The versions of these packages stand for their files.
_TOOLCHAIN = ("numoracle", "torch", "triton")
_SYSTEM_FOLDERS = ("/proc", "/sys", "/dev")

# These differ between the shards of one campaign, which must agree on what they ran.
_PLACEMENT_VARIABLES = ("CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "HOSTNAME", "TMPDIR")


def is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def digest_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()[:32]


def ignore_bytecode() -> None:
    """Compiles the project's modules from their source.

    Python trusts a .pyc file if the source has the same size and was saved in the same second.
    """
    loader: Any = importlib.machinery.SourceFileLoader
    from_bytecode = loader.get_code

    def get_code(self: Any, name: str) -> Any:
        path = self.get_filename(name)
        if is_installed(Path(path)) or name.partition(".")[0] in sys.stdlib_module_names:
            return from_bytecode(self, name)
        return self.source_to_code(self.get_data(path), path)

    loader.get_code = get_code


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
    if top in sys.stdlib_module_names or top in _TOOLCHAIN:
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


def _is_toolchain_file(path: Path) -> bool:
    packages = (sys.modules[name] for name in _TOOLCHAIN if name in sys.modules)
    folders = [*_SYSTEM_FOLDERS, *(package.__path__[0] for package in packages)]
    if not is_installed(path):
        folders.append(sysconfig.get_path("stdlib"))
    return any(path.is_relative_to(os.path.realpath(folder)) for folder in folders)


def _mapped_files() -> set[Path]:
    """Native code opens files unseen, but a library or a safetensors file shows here."""
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        names = {line[line.index("/") :].rstrip("\n") for line in maps if " /" in line}
    system = ("/usr/", "/lib", os.path.join(os.path.realpath(sys.base_prefix), "lib", ""))
    return {Path(n) for n in names if is_installed(Path(n)) or not n.startswith(system)}


@dataclass
class Reads:
    """What host code has read, however it found it."""

    files: set[Path] = field(default_factory=set)
    written: set[Path] = field(default_factory=set)
    variables: dict[str, str | None] = field(default_factory=dict)
    mapped_before: set[Path] = field(default_factory=set)

    def describe(self, without: set[Path], caches: Sequence[Path]) -> object:
        """It holds no folder's name, and so is equal on two machines that have equal files."""
        skipped = {path.resolve() for path in without | self.written}
        folders = [folder.resolve() for folder in (*caches, Path(os.environ["TRITON_CACHE_DIR"]))]
        files = sorted(
            (path.name, digest_of(path))
            for path in {path.resolve() for path in self.files} - skipped
            if os.path.isfile(path) and os.access(path, os.R_OK) and not _is_toolchain_file(path)
            if not any(map(path.is_relative_to, folders))
        )
        for_triton = {
            name: value
            for name, value in os.environ.items()
            if name.startswith("TRITON_") and not name.endswith(("_DIR", "_HOME"))
        }
        return files, sorted((self.variables | for_triton).items())

    def note_opening(self, name: str, flags: int) -> None:
        if name.endswith(".pyc"):
            with suppress(ValueError):
                name = importlib.util.source_from_cache(name)
        is_fresh = flags & (os.O_TRUNC | os.O_EXCL) or flags & os.O_ACCMODE == os.O_WRONLY
        path = Path(os.path.abspath(name))
        if not is_fresh:
            self.files.add(path)
        elif path not in self.files:
            self.written.add(path)

    def note_mappings(self) -> None:
        self.files |= _mapped_files() - self.mapped_before

    def note_variable(self, name: str, value: str | None, frame: FrameType | None) -> None:
        while frame and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        package = str(frame.f_globals.get("__name__") if frame else "").partition(".")[0]
        is_placement = name in _PLACEMENT_VARIABLES or name.startswith("SLURM")
        if not (is_placement or package in _TOOLCHAIN or package in sys.stdlib_module_names):
            self.variables.setdefault(name, value)


_recordings: list[Reads] = []


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and _recordings and not isinstance(arguments[0], int):
        _recordings[-1].note_opening(os.fsdecode(arguments[0]), arguments[2])


sys.addaudithook(_on_event)


@contextmanager
def recording() -> Iterator[Reads]:
    environment: Any = type(os.environ)
    look_up = environment.__getitem__

    def noting_look_up(self: Any, name: Any) -> Any:
        value = None
        try:
            value = look_up(self, name)
            return value
        finally:
            text = None if value is None else os.fsdecode(value)
            _recordings[-1].note_variable(os.fsdecode(name), text, sys._getframe(1))

    reads = Reads(mapped_before=_mapped_files())
    _recordings.append(reads)
    try:
        with mock.patch.object(environment, "__getitem__", noting_look_up):
            yield reads
        reads.note_mappings()
    finally:
        _recordings.pop()


@contextmanager
def unrecorded() -> Iterator[None]:
    """What Triton reads while it compiles depends on what its own cache holds."""
    if not _recordings:
        yield
        return
    reads = _recordings[-1]
    reads.note_mappings()
    _recordings.append(Reads())
    try:
        yield
    finally:
        _recordings.pop()
        reads.mapped_before |= _mapped_files()
