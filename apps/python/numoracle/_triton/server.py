"""The worker's answer to each request of the protocol."""

import hashlib
import mmap
import os
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path
from typing import Any

import torch
import triton

from numoracle._native import InputError
from numoracle._tensors import torch_dtype
from numoracle._triton import edits, jit
from numoracle._triton.devices import Crash, Emulator, Gpu
from numoracle._triton.entry import Entry, Shape, cache_folder, explain, folder_with, read_source
from numoracle._triton.source import Function

Message = dict[str, Any]

_COMMENT = re.compile(r"//.*")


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
    if {"site-packages", "dist-packages"} & set(path.parts) or root not in path.parents:
        return str(Path(*path.parts[-origin.module.count(".") - 1 - (path.stem == "__init__") :]))
    return str(path.relative_to(root))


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

    def _load(self, folder: Path, file: str, function: str) -> Entry:
        if self._entry is not None:
            self._entry.unload()
        self._entry, self._opened = None, {}
        self._session.select({}, ())
        self._entry = Entry(folder, file, function)
        return self._entry

    def _compile(self, shapes: Sequence[Shape]) -> list[str]:
        """Calls the entry on stand-ins, with each launch compiled but not run. Returns the PTX."""
        assert self._entry is not None
        launches: list[str] = []

        def record(launch: jit.Launch) -> Any:
            compiled = launch.compile()
            launches.append(f"{launch.blocks()}\n{_COMMENT.sub('', compiled.asm['ptx'])}")
            return compiled

        self._session.on_launch = record
        for shape in shapes:
            inputs = {}
            for port in (port for port in shape["tensors"] if not port["output"]):
                dtype = torch_dtype(port["format"])
                value = torch.full(port["shape"], float(dtype.is_floating_point))
                inputs[port["name"]] = value.to(dtype).to(self._device.name)
            self._entry(shape, inputs, self._device.name)
        return launches

    def _analyse(self, request: Message) -> Message:
        path = Path(request["file"])
        function = request["settings"]["python"].rpartition(":")[2]
        entry = self._load(path.parent, path.name, function)
        self._session.forget()
        self._session.autotune_configs = 0
        with jit.trace() as facts:
            try:
                launches = self._compile(request["shapes"])
            except InputError:
                raise
            except Exception as error:
                raise InputError(f"{entry.label} failed:\n{explain(error)}") from None
        if not launches:
            raise InputError(f"{entry.label} launches no Triton kernel")

        subject, options = request["subject"], request["settings"].get("options", {})
        found = list(edits.variants(subject, options, self._session.autotune_configs))
        found = found if request["variants"] else []
        modules = {}
        for origin in sorted(facts):
            name, text = _report_name(origin, Path(request["root"])), read_source(origin.path)
            modules[name] = {"module": origin.module, "text": text}
            if request["mutants"]:
                made = edits.mutants(subject, Function(name, text, origin.line, facts[origin]))
                found += [edit for edit in made if _wanted(edit, request)]
        code = {
            "folder": str(path.parent),
            "files": entry.files(),
            "file": path.name,
            "function": function,
            "modules": modules,
        }
        sources = {name: module["text"] for name, module in modules.items()}
        return {"sources": sources, "edits": found, "warnings": [], "code": code}

    def _open(self, request: Message) -> Message:
        code = request["code"]
        if code != self._opened.get("code"):
            self._load(folder_with(code["files"], code["folder"]), code["file"], code["function"])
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
            launches = self._compile(self._opened["shapes"])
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
        assert self._entry is not None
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
            for name, tensor in self._entry(shape, inputs, self._device.name).items():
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
