"""The worker's answer to each request of the protocol."""

import hashlib
import mmap
import os
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from math import prod
from pathlib import Path
from typing import Any

import torch
import triton

from numoracle._native import InputError
from numoracle._tensors import torch_dtype
from numoracle._triton import dependencies, edits, jit
from numoracle._triton.devices import Crash, Emulator, Gpu
from numoracle._triton.entry import (
    Entry,
    Module,
    Shape,
    cache_folder,
    explain,
    folder_with,
    import_root,
    read_source,
)
from numoracle._triton.source import Function

Message = dict[str, Any]

_COMMENT = re.compile(r"//.*")

_MOST_LAUNCHES = 1000  # Of one call, while launches are only compiled.


class _Enough(BaseException):
    """Ends host code that waits for a result which does not come."""


def _size(port: Mapping[str, Any]) -> int:
    return int(prod(port["shape"]) * torch_dtype(port["format"]).itemsize)


def _wanted(edit: edits.Edit, request: Message) -> bool:
    operators, functions, ranges = (request.get(k) for k in ("operators", "functions", "lines"))
    in_range = (
        edit["file"].endswith(lines["file"]) and lines["first"] <= edit["begin"][0] <= lines["last"]
        for lines in ranges or ()
    )
    return (
        (not operators or edit["operator"] in operators or edit["family"] in operators)
        and (not functions or edit["function"] in functions)
        and (not ranges or any(in_range))
    )


def _report_name(origin: jit.Origin, root: Path) -> str:
    """A project's own file goes by its path, and an installed one by its place in its package."""
    path = Path(origin.path)
    if dependencies.is_installed(path) or root not in path.parents:
        return str(Path(*path.parts[-origin.module.count(".") - 1 - (path.stem == "__init__") :]))
    return str(path.relative_to(root))


def _pretend_written(launch: jit.Launch) -> None:
    """Host code may check a result for NaN, and go on only if it has none."""
    for value in launch.arguments.values():
        if isinstance(value, torch.Tensor) and value.itemsize > 1 and 0 not in value.stride():
            value.data.nan_to_num_(1)


def _data_files(read: set[Path], root: Path) -> dict[str, str]:
    """The digests of those that belong to the project."""
    caches = {cache_folder(), Path(os.environ["TRITON_CACHE_DIR"])}
    return {
        str(path.relative_to(root)): dependencies.digest_of(path)
        for path in sorted(read)
        if root in path.parents and path.is_file() and path.suffix not in (".py", ".pyc")
        if not dependencies.is_installed(path) and caches.isdisjoint(path.parents)
    }


class Server:
    def __init__(self, device: str, architecture: int, memory_descriptor: int) -> None:
        os.environ.setdefault("TRITON_CACHE_DIR", str(cache_folder() / "triton"))
        os.environ["TRITON_DISABLE_LINE_INFO"] = "1"  # Or columns would tell equal builds apart.
        os.environ["TRITON_INTERPRET"] = "0"
        # Triton's notices about its own defaults would come once from every worker.
        warnings.filterwarnings("ignore", module=r"triton\.knobs")
        torch.set_num_threads(1)
        # Also fills what torch.empty returns with NaN, which poisons the outputs. The public call
        # would import the whole of torch.compile.
        torch._C._set_deterministic_algorithms(True, warn_only=True)
        self._device = Emulator(architecture) if device == "cpu" else Gpu(int(device))
        self._session = jit.Session()
        self._descriptor = memory_descriptor
        self._module: Module | None = None
        self._entry: Entry | None = None
        self._opened: Message = {}
        self._memory: Any = None

    def answer(self, request: Message) -> Message:
        handlers = {
            "describe": self._describe,
            "analyse": self._analyse,
            "open": self._open,
            "build": self._build,
            "run": self._run,
        }
        return handlers[request["op"]](request)

    def _describe(self, request: Message) -> Message:
        return {"toolchain": f"Triton {triton.__version__}, PyTorch {torch.__version__}"}

    def _load(self, folder: Path, file: str, function: str) -> tuple[Module, Entry]:
        """Keeps the module if it can, since one that registers operators loads only once."""
        self._entry, self._opened = None, {}
        self._session.select({}, ())
        if self._module and (self._module.folder, self._module.file) != (folder, file):
            self._module.unload()
            self._module = None
        with self._device.host_context():
            self._module = self._module or Module(folder, file)
        self._entry = Entry(self._module, function)
        return self._module, self._entry

    def _call(self, shape: Shape, inputs: Mapping[str, Any]) -> dict[str, Any]:
        assert self._entry is not None
        with self._device.host_context():
            return self._entry(shape, inputs, self._device.name)

    def _compile(self, shapes: Sequence[Shape]) -> tuple[list[str], set[str]]:
        """Calls the entry on stand-ins, with each launch compiled but not run.

        Returns the PTX of each launch, and the names of all their arguments.
        """
        launches: list[str] = []
        arguments: set[str] = set()

        def record(launch: jit.Launch) -> Any:
            compiled = launch.compile()
            launches.append(f"{launch.blocks()}\n{_COMMENT.sub('', compiled.asm['ptx'])}")
            arguments.update(launch.arguments)
            _pretend_written(launch)
            if len(launches) % _MOST_LAUNCHES == 0:
                raise _Enough
            return compiled

        self._session.on_launch = record
        for shape in shapes:
            inputs = {}
            for port in (port for port in shape["tensors"] if not port["output"]):
                dtype = torch_dtype(port["format"])
                value = torch.full(port["shape"], float(dtype.is_floating_point))
                inputs[port["name"]] = value.to(dtype).to(self._device.name)
            with suppress(_Enough):
                self._call(shape, inputs)
        return launches, arguments

    def _analyse(self, request: Message) -> Message:
        path = Path(request["file"])
        folder = import_root(path)
        function = request["settings"]["python"].rpartition(":")[2]
        module, entry = self._load(folder, str(path.relative_to(folder)), function)
        self._session.forget()
        self._session.autotune_configs = 0
        with jit.trace() as facts, dependencies.files_read() as read:
            try:
                launches, arguments = self._compile(request["shapes"])
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"{entry.label} failed:\n{explain(error)}") from None
        if not launches:
            raise InputError(f"{entry.label} launches no Triton kernel")

        subject, options = request["subject"], request["settings"].get("options", {})
        found = list(edits.variants(subject, options, self._session.autotune_configs))
        if unknown := set(options.get("block_sizes", {})) - arguments:
            raise InputError(
                f"block_sizes: no launch of {entry.label} has an argument {min(unknown)}"
            )
        found = found if request["variants"] else []
        modules = {}
        for origin in sorted(facts):
            name, text = _report_name(origin, Path(request["root"])), read_source(origin.path)
            modules[name] = {"module": origin.module, "text": text}
            if request["mutants"]:
                made = edits.mutants(subject, Function(name, text, origin.line, facts[origin]))
                found += [edit for edit in made if _wanted(edit, request)]
        code = {
            "folder": str(folder),
            "files": module.files(),
            "file": module.file,
            "imports": module.imports(),
            "data": _data_files(read | module.files_read, Path(request["root"])),
            "function": function,
            "modules": modules,
        }
        sources = {name: source["text"] for name, source in modules.items()}
        return {"sources": sources, "edits": found, "warnings": [], "code": code}

    def _open(self, request: Message) -> Message:
        code = request["code"]
        if code != self._opened.get("code"):
            folder = folder_with(code["files"], code["folder"])
            module, _ = self._load(folder, code["file"], code["function"])
            for name, digest in module.imports().items():
                if code["imports"].get(name, digest) != digest:
                    raise RuntimeError(
                        f"`{name}` is not the module that the campaign was made from"
                    )
        self._opened = request
        mapped = mmap.mmap(self._descriptor, request["memory"]) if request["memory"] else None
        self._memory = torch.frombuffer(mapped or bytearray(1), dtype=torch.uint8)
        return {}

    def _select(self, artifact: Message) -> None:
        modules = self._opened["code"]["modules"]
        texts: dict[str, bytes] = {}
        for change in sorted(artifact["replacements"], key=lambda change: -change["begin"]):
            module = modules[change["file"]]
            text = texts.get(module["module"], module["text"].encode())
            before, after = text[: change["begin"]], text[change["end"] :]
            texts[module["module"]] = before + change["text"].encode() + after
        self._session.select({name: t.decode() for name, t in texts.items()}, artifact["flags"])

    def _require_same_sources(self) -> None:
        for name, module in self._opened["code"]["modules"].items():
            path = getattr(sys.modules.get(module["module"]), "__file__", None)
            if path is not None and read_source(path) != module["text"]:
                raise RuntimeError(f"{path} is not the {name} that the campaign was made from")

    def _build_one(self, edit: edits.Edit) -> Message:
        artifact = {"replacements": edit["replacements"], "flags": edit["flags"]}
        self._select(artifact)
        try:
            launches, _ = self._compile(self._opened["shapes"])
        except Exception as error:
            return {"compiled": False, "log": explain(error), "fingerprint": "", "artifact": None}
        code, shapes = self._opened["code"], self._opened["shapes"]
        host = (code["files"], code["function"], [shape["values"] for shape in shapes])
        fingerprint = hashlib.sha256(repr((host, launches)).encode()).hexdigest()[:32]
        return {"compiled": True, "log": "", "fingerprint": fingerprint, "artifact": artifact}

    def _build(self, request: Message) -> Message:
        builds = [self._build_one(edit) for edit in request["edits"]]
        self._require_same_sources()
        return {"builds": builds}

    def _run_cases(self, request: Message) -> Message:
        """Waits for the device only at the end, since many workers share one GPU."""
        memory = self._memory.to(self._device.name)
        budgets = request.get("budgets") or [None] * len(request["cases"])
        written: list[tuple[int, Any]] = []
        for index, budget in zip(request["cases"], budgets, strict=True):
            case = self._opened["cases"][index]
            shape = self._opened["shapes"][case["shape"]]
            inputs, places = {}, {}
            for port, offset in zip(shape["tensors"], case["offsets"], strict=True):
                if port["output"]:
                    places[port["name"]] = offset
                else:
                    copy = memory[offset : offset + _size(port)].clone()
                    inputs[port["name"]] = copy.view(torch_dtype(port["format"])).view(
                        port["shape"]
                    )
            self._device.begin_case(budget)
            for name, tensor in self._call(shape, inputs).items():
                written.append(
                    (places[name], tensor.detach().reshape(-1).view(torch.uint8).clone())
                )
        reply = self._device.finish()
        outputs = torch.cat([data for _, data in written]).cpu().split([len(d) for _, d in written])
        for (offset, _), data in zip(written, outputs, strict=True):
            self._memory[offset : offset + len(data)] = data
        return reply

    def _run(self, request: Message) -> Message:
        self._select(request["artifact"])
        self._session.on_launch = self._device.launch
        try:
            return self._run_cases(request) | {"usable": True}
        except NotImplementedError as error:
            return {"error": "unsupported", "message": str(error)}
        except InputError:
            raise
        except Exception as error:
            message = str(error) if isinstance(error, Crash) else explain(error)
            return {
                "crash": {"kind": "fault", "message": message},
                "usable": self._device.recover(),
            }
