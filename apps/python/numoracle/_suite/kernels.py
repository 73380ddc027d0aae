"""What scoring a suite needs from a kernel language."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

Edit = dict[str, Any]  # docs/protocol.md has its keys.


@dataclass
class Launched:
    """What the kernels of one test did."""

    programs: set[str] = field(default_factory=set)  # Each is a digest of a kernel's code.
    outputs: int = 0  # It is a checksum of the tensors after every launch.
    instructions: int = 0  # Only the emulator counts them.
    compile_error: str | None = None
    crash: str | None = None
    trouble: str | None = None  # The tool or the machine failed, which says nothing of the kernel.
    usable: bool = True  # After a fault on a GPU, the process can launch no more.


@dataclass
class Findings:
    """The mutants of all the kernels that were launched."""

    raw: dict[str, Any]  # It has the keys of a reply to the protocol's `analyse`.
    code: Any  # A worker needs it to make the edits.
    subjects: dict[str, str]  # This is the subject of each mutant, by its id.
    programs: dict[str, set[str]]  # A test reaches a mutant if it launches one of these.


class Watcher(Protocol):
    """Sees every launch of a process. It surveys in the user's session, and edits in a worker."""

    launched: Launched
    backend: str

    def describe(self) -> Mapping[str, str]:
        """The `device` and the `compiler`, for reports."""

    def findings(self, root: Path) -> Findings: ...

    def begin(self, code: Any, edit: Edit | None, seed: int, budget: int | None) -> None:
        """Prepares a worker to run one test with an edit, in at most `budget` instructions."""

    def end(self) -> Launched:
        """Waits for the device, and starts a new `launched`."""


# It stops the clock of a test, for a compile.
Untimed = Callable[[], AbstractContextManager[None]]


def watch(stack: ExitStack, emulate: bool, seed: int, untimed: Untimed | None = None) -> Watcher:
    """Only a worker has `untimed`."""
    from numoracle._triton.watcher import TritonWatcher

    return TritonWatcher(stack, emulate, seed, untimed)
