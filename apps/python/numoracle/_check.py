"""Judging one set of outputs."""

import os
import shlex
import tempfile
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from numoracle._native import InputError
from numoracle._request import Mode, Path, Request


@dataclass(frozen=True)
class Result:
    """What `numoracle check` prints: `text` for people, and `details` as with `--json`.

    It is true only if the outputs were accepted.
    """

    verdict: Literal["accepted", "rejected", "inconclusive"]
    text: str
    details: Mapping[str, Any] = field(repr=False)

    def __bool__(self) -> bool:
        return self.verdict == "accepted"

    def __str__(self) -> str:
        return self.text


class _NotAccepted(AssertionError):
    result: Result
    path: str | None  # The file that `numoracle check` replays, if it could be saved.


class Rejected(_NotAccepted):
    """The regions or the noise test found a fault; `result.details["rejected_by"]` says which."""


class Inconclusive(_NotAccepted):
    """Nothing was rejected, but on these inputs some element cannot be judged, or zeros pass."""


class WideRegionsWarning(UserWarning):
    """The outputs were accepted, but by regions too wide to mean much."""


def _judge(request: Request) -> Result:
    reply = request.send("judge").result
    return Result(reply["details"]["verdict"], reply["text"], reply["details"])


def _save(request: Request) -> str:
    folder = os.environ.get("NUMORACLE_FAILURES") or tempfile.gettempdir()
    os.makedirs(folder, exist_ok=True)
    handle, path = tempfile.mkstemp(prefix="numoracle-", suffix=".safetensors", dir=folder)
    os.close(handle)
    request.send("save", path=path)
    return path


def _failure(request: Request, result: Result) -> _NotAccepted:
    path = None
    try:
        path = _save(request)
        replay = f"numoracle check {shlex.quote(path)}"
    except (OSError, RuntimeError, InputError) as error:
        replay = f"not saved: {error}"
    kind = Rejected if result.verdict == "rejected" else Inconclusive
    failure = kind(f"\n{result.text}replay   {replay}")
    failure.result, failure.path = result, path
    return failure


def check(
    reference: Path,
    values: Mapping[str, Any] | None = None,
    /,
    *,
    mode: Mode = "fixed-input",
    accuracy: bool = False,
    profile: Path | None = None,
    regions_only: bool = False,
    **named: Any,
) -> Result:
    """Judges a kernel's outputs against `reference`: a path, `std:NAME`, or its text.

    Give each input and output under its declared name, as a keyword or in `values`. Scalar inputs,
    types (`T="bf16"`) and dimensions are given the same way. Bad input raises `InputError`.
    """
    given = {**(values or {}), **named}
    return _judge(Request(reference, given, mode, accuracy, profile, regions_only))


def assert_conforms(
    reference: Path,
    values: Mapping[str, Any] | None = None,
    /,
    *,
    mode: Mode = "fixed-input",
    accuracy: bool = False,
    profile: Path | None = None,
    regions_only: bool = False,
    **named: Any,
) -> Result:
    """Like `check`, but raises `Rejected` or `Inconclusive` unless the outputs are accepted.

    A failure is saved to one file that `numoracle check` replays, in the folder named by
    `NUMORACLE_FAILURES` or else in the temporary folder.
    """
    __tracebackhide__ = True
    request = Request(reference, {**(values or {}), **named}, mode, accuracy, profile, regions_only)
    result = _judge(request)
    if not result:
        raise _failure(request, result)
    for warning in result.details["warnings"]:
        warnings.warn(warning, WideRegionsWarning, stacklevel=2)
    return result
