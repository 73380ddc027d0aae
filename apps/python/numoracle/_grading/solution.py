"""Runs a solution in a process of its own, in a way that gives wrong shortcuts wrong results."""

import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

import numoracle
from numoracle._grading import models
from numoracle._native import InputError
from numoracle._triton.entry import explain
from numoracle._triton.failures import ToolFailure, Unsupported, blames_machine
from numoracle._triton.processes import end_with_parent

_DELAY_CYCLES = 1 << 25  # It is about 20 ms of a GPU, which is far longer than a launch takes.


class Failed(Exception):
    """The solution raised an error, died or hung."""


class Solution:
    """The grader's end of the process. Tensors cross in files, and a byte says when."""

    def __init__(self, path: str, device: str, timeout: float) -> None:
        self._timeout = timeout
        self._folder = tempfile.TemporaryDirectory(prefix="numoracle-")
        self._socket, theirs = socket.socketpair()
        with theirs:
            words = [path, device, self._folder.name, str(theirs.fileno())]
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, *words],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )

    def ask(self, method: str, *arguments: Any) -> Any:
        """Calls a method of `_Server`."""
        torch.save((method, arguments), Path(self._folder.name, "request"))
        with suppress(ConnectionError):
            self._socket.sendall(b".")
            if not select.select([self._socket], [], [], self._timeout)[0]:
                raise Failed(f"it gave no result in {self._timeout:g} s")
            if self._socket.recv(1):
                return self._reply()
        if (status := self._process.wait()) == -signal.SIGKILL:
            raise ToolFailure("the solution's process was killed, perhaps for want of memory")
        raise Failed(f"its process died, with status {status}")

    def _reply(self) -> Any:
        # Only tensors and plain data are read, so the solution can run nothing in this process.
        kind, value = torch.load(Path(self._folder.name, "reply"), "cpu", weights_only=True)
        if kind != "result":
            raise {"input": InputError, "environment": ToolFailure}.get(kind, Failed)(value)
        return value

    def close(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._socket.close()
        self._folder.cleanup()


def _plain_copy(tensor: torch.Tensor) -> torch.Tensor:
    """A subclass could put off its work until it is compared, or decide the comparison."""
    if type(tensor) not in (torch.Tensor, torch.nn.Parameter):
        raise TypeError(f"it returns a {type(tensor).__name__}, and not a plain tensor")
    return tensor.detach().clone()


def same_bits(first: torch.Tensor, second: torch.Tensor) -> bool:
    def bits(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.detach().contiguous().reshape(-1).view(torch.uint8)

    is_alike = first.dtype == second.dtype and first.shape == second.shape
    return is_alike and bool(torch.equal(bits(first), bits(second)))


class _Server:
    def __init__(self, path: str, device: str) -> None:
        self._path, self._device = path, device
        self._kind: Any = None
        self._model: Any = None
        self._inputs: list[torch.Tensor] = []

    def build(self, blueprint: models.Blueprint) -> dict[str, torch.Tensor]:
        if self._kind is None:
            if self._device == "cpu":
                with suppress(ImportError):  # With no Triton, there is nothing to emulate.
                    numoracle.emulate()
            self._kind = getattr(models.load(self._path, "solution"), "ModelNew", None)
        if self._kind is None:
            raise InputError(f"{self._path} defines no ModelNew")
        self._model = blueprint.build(self._kind, self._device)
        return {
            name: tensor.detach().cpu() for name, tensor in models.state_of(self._model).items()
        }

    def set_state(self, values: dict[str, torch.Tensor]) -> None:
        models.set_state(self._model, values)

    def _place(self, arguments: list[Any]) -> list[Any]:
        """Inputs keep their addresses, so a result that is cached by its address is stale."""
        given = [tensor.to(self._device) for tensor in models.tensors_in(arguments)]
        if [(x.shape, x.dtype) for x in given] != [(x.shape, x.dtype) for x in self._inputs]:
            self._inputs = [torch.empty_like(tensor) for tensor in given]
        if self._device != "cpu":
            # The inputs arrive late, so a stream that does not wait for this one reads stale ones.
            torch.cuda.synchronize()
            torch.cuda._sleep(_DELAY_CYCLES)
        places = iter([place.copy_(x) for place, x in zip(self._inputs, given, strict=True)])
        return list(models.map_tensors(lambda _: next(places), arguments))

    def run(self, arguments: list[Any]) -> dict[str, Any]:
        # `torch.empty` then gives NaN, also in an extension, and never an earlier call's result.
        torch._C._set_deterministic_algorithms(True, warn_only=True)
        with torch.no_grad():
            returned = models.tensors_in(self._model(*self._place(arguments)))
        at_once = list(map(_plain_copy, returned))
        if self._device != "cpu":
            torch.cuda.synchronize()
        return {
            "outputs": [tensor.cpu() for tensor in at_once],
            "is_late": not all(map(same_bits, at_once, returned)),
            "inputs": [tensor.cpu() for tensor in self._inputs],
        }

    def kind_of(self, error: BaseException) -> str:
        if isinstance(error, InputError):
            return "input"
        needs_gpu = self._device == "cpu" and (
            isinstance(error.__cause__, Unsupported)
            or "CUDA" in str(error)
            or "NVIDIA" in str(error)
        )
        lacks_triton = isinstance(error, ImportError) and error.name == "triton"
        is_ours = isinstance(error.__cause__, ToolFailure) or "Ninja is required" in str(error)
        return (
            "environment"
            if needs_gpu or lacks_triton or is_ours or blames_machine(error)
            else "failed"
        )


def _serve(path: str, device: str, folder: str, descriptor: str) -> None:
    end_with_parent()
    warnings.filterwarnings("ignore", message=".*deterministic.*")
    warnings.filterwarnings("ignore", module=r"triton\.knobs")
    server, channel = _Server(path, device), socket.socket(fileno=int(descriptor))
    while channel.recv(1):
        method, arguments = torch.load(Path(folder, "request"), weights_only=False)
        try:
            reply = "result", getattr(server, method)(*arguments)
        except Exception as error:
            reply = (
                server.kind_of(error),
                str(error) if isinstance(error, InputError) else explain(error),
            )
        with torch._C.DisableTorchFunction():
            torch.save(reply, Path(folder, "reply"))
        channel.sendall(b".")


if __name__ == "__main__":
    _serve(*sys.argv[1:])
