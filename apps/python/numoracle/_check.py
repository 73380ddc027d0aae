"""Judging one set of outputs."""

import os
import shlex
import tempfile
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from numoracle._given import Given, Reference, in_order, of_trace, set_options, sort_out
from numoracle._native import InputError
from numoracle._request import Mode, Path, Request, Rounding
from numoracle._trace import warn_of_frozen_values


@dataclass(frozen=True)
class Result:
    """What `numoracle check` prints: `text` for people, and `details` as with `--json`.

    It is true only if the outputs were accepted. `reference` is then the text that fitted, with
    each site settled, so that saved as a `.ref` file it pins the kernel's roundings.
    """

    verdict: Literal["accepted", "rejected", "inconclusive"]
    text: str
    details: Mapping[str, Any] = field(repr=False)
    reference: str = field(default="", repr=False)

    @property
    def rung(self) -> Rounding | None:
        """The rung at which the outputs were accepted, if the reference has sites."""
        rung: Rounding | None = self.details.get("rounding", {}).get("rung")
        return rung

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
    """The check can neither accept nor blame the kernel on these inputs. The message says why."""


class WideRegionsWarning(UserWarning):
    """The outputs were accepted, but by regions too wide to mean much."""


def _request(given: Given) -> Request:
    options = {name: value for name, value in given.options.items() if name != "msg"}
    if given.trace is not None:
        options.setdefault("sample", "auto")
    return Request(given.location, given.values, **options)


def _with_notes(result: Result, notes: list[str]) -> Result:
    """The line that lists the assumptions stays the last."""
    head, mark, tail = result.text.rpartition("assumes ")
    lines = "".join(f"note     {note}\n" for note in notes)
    text = head + lines + mark + tail if mark else tail + lines
    details = {**result.details, "notes": [*result.details.get("notes", ()), *notes]}
    return replace(result, text=text, details=details)


def _ask(request: Request, given: Given) -> Result:
    kept = given.written and given.written.kept
    reply = request.send("judge", **({} if kept is None else {"kept": kept})).result
    details = reply["details"]
    result = Result(details["verdict"], reply["text"], details, reply.get("pinned", ""))
    return _with_notes(result, given.notes) if given.notes else result


def _own_failure(given: Given) -> Result | None:
    """The rejection of what eager PyTorch computed, if the reference does not admit that."""
    assert given.trace is not None
    eager = given.trace.as_eager_runs_it()
    outputs = {name: x for name, x in eager.outputs.items() if name in given.values}
    outputs.update(dict(eager.run.taps.values()))
    options = dict(given.options)
    if options.get("rounding") != "anywhere":
        options["rounding"] = "sites"
    own = of_trace(eager, outputs, options)
    result = _ask(_request(own), own)
    return result if result.verdict == "rejected" else None


def _unblamed(result: Result, own: Result) -> Result:
    def quoted(report: str) -> str:
        return "".join(f"  | {line}\n" for line in report.splitlines())

    text = (
        "INCONCLUSIVE the reference's own output fails this check, so the kernel is not blamed\n"
        "cause    PyTorch is less exact than the function says, as when it adds in 16 bits;\n"
        "         make the reference compute that part in f32, with .float()\n"
        f"the reference's own output:\n{quoted(own.text)}"
        f"the kernel's output:\n{quoted(result.text)}"
    )
    details = {key: value for key, value in result.details.items() if key != "rejected_by"}
    details.update(verdict="inconclusive", own_output=own.details)
    return Result("inconclusive", text, details, result.reference)


def _judge(request: Request, given: Given) -> Result:
    result = _ask(request, given)
    if given.trace is None or given.written is None:
        return result
    warn_of_frozen_values(given.written, stacklevel=3)
    if result and "rounding" in result.details:
        given.written.kept = result.details["rounding"]["kept"]
    if result.verdict != "rejected":
        return result
    if (own := _own_failure(given)) is not None:
        return _unblamed(result, own)
    if name := given.trace.argument_overwritten_in(given.values):
        note = (
            f"an output lies in the memory of the argument {name}. If the kernel overwrote that,"
            " the reference saw the new values: pass a copy, or use numoracle.checked"
        )
        return _with_notes(result, [note])
    return result


def _save(request: Request) -> str:
    folder = os.environ.get("NUMORACLE_FAILURES") or tempfile.gettempdir()
    os.makedirs(folder, exist_ok=True)
    handle, path = tempfile.mkstemp(prefix="numoracle-", suffix=".safetensors", dir=folder)
    os.close(handle)
    request.send("save", path=path)
    return path


def _failure(request: Request, result: Result, msg: Any) -> _NotAccepted:
    path = None
    try:
        path = _save(request)
        replay = f"numoracle check {shlex.quote(path)}"
    except (OSError, RuntimeError, InputError) as error:
        replay = f"not saved: {error}"
    report = f"\n{result.text}replay   {replay}"
    kind = Rejected if result.verdict == "rejected" else Inconclusive
    failure = kind(msg(report) if callable(msg) else f"{'' if msg is None else msg}{report}")
    failure.result, failure.path = result, path
    return failure


def check(
    reference: Reference,
    values: Any = None,
    /,
    *args: Any,
    actual: Any = None,
    rounding: Rounding | None = None,
    sample: str | int | None = None,
    mode: Mode = "fixed-input",
    accuracy: bool = False,
    profile: Path | None = None,
    regions_only: bool = False,
    **named: Any,
) -> Result:
    """Judges a kernel's outputs against `reference`. Bad input raises `InputError`.

    If `reference` is a PyTorch function, an `nn.Module` or a `Trace`, the arguments go to it, and
    `actual` is what the kernel gave for them: what the function returns, and then any argument that
    it overwrites. `order`, `depth`, `tf32`, `fast_tanh` and `taps` say more about the kernel.

    If it is a path, `std:NAME` or a text, give its inputs in order and its outputs as `actual`, or
    give each by name, as a keyword or in one dict. So too for types (`T="bf16"`) and dimensions.
    """
    options = set_options(
        actual=actual,
        rounding=rounding,
        sample=sample,
        mode=mode,
        accuracy=accuracy,
        profile=profile,
        regions_only=regions_only,
    )
    given = sort_out(reference, in_order(values, args), named, options)
    return _judge(_request(given), given)


def assert_conforms(
    reference: Reference,
    values: Any = None,
    /,
    *args: Any,
    actual: Any = None,
    rounding: Rounding | None = None,
    sample: str | int | None = None,
    mode: Mode = "fixed-input",
    accuracy: bool = False,
    profile: Path | None = None,
    regions_only: bool = False,
    msg: str | Callable[[str], str] | None = None,
    **named: Any,
) -> Result:
    """Like `check`, but raises `Rejected` or `Inconclusive` unless the outputs are accepted.

    `msg` goes before the report, or is a function that makes the message from it. A failure is
    saved to one file that `numoracle check` replays, in the folder named by `NUMORACLE_FAILURES` or
    else in the temporary folder.
    """
    __tracebackhide__ = True
    options = set_options(
        actual=actual,
        rounding=rounding,
        sample=sample,
        mode=mode,
        accuracy=accuracy,
        profile=profile,
        regions_only=regions_only,
        msg=msg,
    )
    given = sort_out(reference, in_order(values, args), named, options)
    request = _request(given)
    result = _judge(request, given)
    if not result:
        raise _failure(request, result, given.options.get("msg"))
    for warning in result.details["warnings"]:
        warnings.warn(warning, WideRegionsWarning, stacklevel=2)
    return result
