"""Builds and runs Triton subjects for `numoracle run`. docs/protocol.md has the protocol."""

import argparse
import ctypes
import json
import os
import signal
import socket
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numoracle._native import InputError

_SOCKET = 3
_MEMORY = 4
_PR_SET_PDEATHSIG = 1

# A run may have to compile, for a value that Triton specialises on or for a launcher.
_COMPILE_SECONDS = 30


class Channel:
    def __init__(self) -> None:
        self._socket = socket.socket(fileno=_SOCKET)

    def requests(self) -> Iterator[dict[str, Any]]:
        return map(json.loads, self._socket.makefile("rb"))

    def send(self, reply: dict[str, Any]) -> None:
        self._socket.sendall(json.dumps(reply).encode() + b"\n")

    @contextmanager
    def watchdog(self, seconds: float) -> Iterator[None]:
        """Nothing interrupts a hung kernel, so another thread replies and ends the process."""

        def expire() -> None:
            crash = {"kind": "hang", "message": f"no result after {seconds:g} s"}
            self.send({"crash": crash, "usable": False})
            os._exit(0)

        timer = threading.Timer(seconds, expire)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def _error(error: Exception) -> dict[str, Any]:
    if isinstance(error, InputError):
        return {"error": "input", "message": str(error)}
    if isinstance(error, ImportError):
        hint = "a Python subject needs PyTorch and Triton: pip install torch triton"
        return {"error": "environment", "message": f"{error}; {hint}"}
    if isinstance(error, RuntimeError):
        return {"error": "environment", "message": str(error)}
    return {"error": "environment", "message": "".join(traceback.format_exception(error))}


def serve(channel: Channel, options: argparse.Namespace) -> None:
    server = None
    for request in channel.requests():
        try:
            if server is None:
                from numoracle._triton.server import Server

                server = Server(options.device, options.architecture, _MEMORY)
            if request["op"] == "run" and options.device != "cpu":
                with channel.watchdog(options.timeout + _COMPILE_SECONDS):
                    reply = server.answer(request)
            else:
                reply = server.answer(request)
        except Exception as error:
            reply = _error(error)
        channel.send(reply)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--architecture", type=int, default=80)
    parser.add_argument("--timeout", type=float, default=10)
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    serve(Channel(), options)
    os._exit(0)  # PyTorch takes a second to shut down, and has nothing to save.


if __name__ == "__main__":
    main()
