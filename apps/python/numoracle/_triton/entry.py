"""A subject's entry point: loading it, calling it, and carrying it to another machine."""

import hashlib
import importlib
import inspect
import os
import sys
import tempfile
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from numoracle._native import InputError
from numoracle._tensors import dtype_name, torch_dtype
from numoracle._wrapper import name_outputs

Shape = Mapping[str, Any]  # As the protocol has it: values and tensors.


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "numoracle")


def read_source(path: str | Path) -> str:
    return Path(path).read_bytes().decode()


def explain(error: BaseException) -> str:
    """The traceback of an error in a subject, without numoracle's own frames."""
    report = traceback.TracebackException.from_exception(error)
    ours = str(Path(__file__).parents[1])
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    return "".join(report.format()).rstrip()


def folder_with(files: Mapping[str, str], home: str) -> Path:
    """`home` if it still holds these files, and otherwise a copy of them in the cache."""
    folder = Path(home)
    if all((folder / n).is_file() and read_source(folder / n) == t for n, t in files.items()):
        return folder
    digest = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()[:32]
    folder = cache_folder() / "python" / digest
    for name, text in files.items():
        path = folder / name
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"the bundle names a file outside its subject's folder: {name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            draft.write(text.encode())
        os.replace(draft.name, path)
    return folder


class Entry:
    """A function of a Python file, imported with the file's folder on the path, as a script is."""

    def __init__(self, folder: Path, file: str, function: str) -> None:
        self.label = f"{file}:{function}"
        self._folder = folder
        self._earlier = set(sys.modules)
        module = Path(file).stem
        if module in sys.modules:
            raise InputError(f"{folder / file}: rename it, since `{module}` is already a module")
        sys.path.insert(0, str(folder))
        importlib.invalidate_caches()
        try:
            self._function = getattr(importlib.import_module(module), function)
            self._parameters = inspect.signature(self._function).parameters
        except Exception as error:
            self.unload()
            raise InputError(f"{self.label} does not load:\n{explain(error)}") from None

    def _own_modules(self) -> dict[str, Path]:
        """Those that were imported through the entry's folder."""
        found = {}
        for name in set(sys.modules) - self._earlier:
            file = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            top = self._folder / name.partition(".")[0]
            if isinstance(file, str) and (file == f"{top}.py" or top in Path(file).parents):
                found[name] = Path(file)
        return found

    def files(self) -> dict[str, str]:
        paths = sorted(path for path in self._own_modules().values() if path.suffix == ".py")
        return {str(path.relative_to(self._folder)): read_source(path) for path in paths}

    def unload(self) -> None:
        """Makes room for another subject, whose files may have the same names."""
        for name in self._own_modules():
            del sys.modules[name]
        sys.path.remove(str(self._folder))

    def _values(self, shape: Shape) -> dict[str, float]:
        """A whole number is an `int`, unless its parameter is annotated as a `float`."""
        values = {}
        for name in shape["values"].keys() & self._parameters.keys():
            value = shape["values"][name]
            if value is None:
                raise InputError(f"{self.label}: the value of '{name}' is not finite")
            is_real = self._parameters[name].annotation in (float, "float")
            values[name] = float(value) if is_real or value != int(value) else int(value)
        return values

    def __call__(self, shape: Shape, inputs: Mapping[str, Any], device: str) -> dict[str, Any]:
        """The outputs. The function gets whichever inputs, values and outputs it has names for."""
        ports = {port["name"]: port for port in shape["tensors"] if port["output"]}
        outputs = {
            name: torch.empty(port["shape"], dtype=torch_dtype(port["format"]), device=device)
            for name, port in ports.items()
            if name in self._parameters
        }
        offered = {**self._values(shape), **inputs, **outputs}
        returned = self._function(**{n: v for n, v in offered.items() if n in self._parameters})
        outputs |= name_outputs(returned, [name for name in ports if name not in outputs])
        for name, port in ports.items():
            tensor, dtype = outputs[name], torch_dtype(port["format"])
            if tensor.dtype != dtype or list(tensor.shape) != port["shape"]:
                raise InputError(
                    f"{self.label} gives '{name}' as {dtype_name(tensor.dtype)}"
                    f"{list(tensor.shape)}, but the reference declares"
                    f" {port['format']}{port['shape']}"
                )
        return outputs
