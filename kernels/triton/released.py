"""Imports one file of a released package without running the rest of the package."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.metadata
import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any


def require(distribution: str, version: str) -> None:
    """Fails unless that release is installed, since each reference was written for one release."""
    try:
        installed = importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        installed = "none"
    if installed != version:
        raise ImportError(
            f"{distribution} {version} is needed and {installed} is installed;"
            f" run `pip install --no-deps {distribution}=={version}`"
        )


class _StandIn(ModuleType):
    """Has an empty class for any name, so that imports and subclasses of it go through."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return type(name, (), {"__init__": lambda self, *args, **kwargs: None})


class _StandIns(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, files: Mapping[str, Path], packages: set[str], given: Mapping[str, Any]):
        self._files, self._packages, self._given = files, packages, given

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name in self._files:
            return importlib.util.spec_from_file_location(name, self._files[name])
        if name.partition(".")[0] in self._packages:
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> ModuleType:
        return _StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(self._given)


def load(name: str, stand_ins: Mapping[str, Any], *others: str) -> Any:
    """The module `name`. The rest of its package, and the packages `others`, become stand-ins, from
    which it can import whatever it needs by the names in `stand_ins`.
    """
    package, *parts = name.split(".")
    spec = importlib.machinery.PathFinder.find_spec(package)
    assert spec and spec.submodule_search_locations
    file = Path(spec.submodule_search_locations[0], *parts).with_suffix(".py")
    finder = _StandIns({name: file}, {package, *others}, stand_ins)
    sys.meta_path.insert(0, finder)
    try:
        return importlib.import_module(name)
    finally:
        sys.meta_path.remove(finder)
        for key in [key for key, module in sys.modules.items() if isinstance(module, _StandIn)]:
            del sys.modules[key]
