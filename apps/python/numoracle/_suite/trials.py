"""Tries each mutant on the tests that reach it."""

import hashlib
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from numoracle._suite.kernels import Edit, Findings
from numoracle._suite.rerun import Request, Reserve, Run, Worker

ORIGINAL = "original"  # It is the fingerprint of a mutant that compiles to the original's code.

# A mutant hangs if it takes this many times as long as the original, and the allowance besides.
_SLOWDOWN = 10
_ALLOWED_SECONDS = 10
_ALLOWED_INSTRUCTIONS = 1 << 20
_FIRST_RUN_SECONDS = 600

# These are the keys of a build in the request to `numoracle suite report`. With none it is pending.
Result = dict[str, Any]


@dataclass
class Test:
    """One that passed in the user's session."""

    name: str
    programs: set[str]
    seconds: float


class _Stopped(Exception):
    pass


class _Bench:
    """One worker at a time, which is replaced when it can go on no longer."""

    def __init__(self, reserve: Reserve, code: Any, stopped: threading.Event) -> None:
        self._reserve, self._code, self._stopped = reserve, code, stopped
        self.worker: Worker | None = None

    def original(self, test: Test) -> Run:
        return self._ask(Request(test.name, None, _FIRST_RUN_SECONDS + _SLOWDOWN * test.seconds))

    def mutant(self, test: Test, edit: Edit, control: Run) -> Run:
        if self.worker is None:
            self.original(test)  # A first run starts libraries, which would pass for a hang.
        seconds = _SLOWDOWN * control.seconds + _ALLOWED_SECONDS
        budget = _SLOWDOWN * control.launched.instructions + _ALLOWED_INSTRUCTIONS
        return self._ask(Request(test.name, edit, seconds, budget))

    def _ask(self, request: Request) -> Run:
        if self.worker is None:
            self.worker = self._reserve.take()
            self.worker.open(self._code)
        run = Run() if self._stopped.is_set() else self.worker.run(request)
        if self._stopped.is_set():
            raise _Stopped
        if not run.launched.usable:
            self.close()
        return run

    def close(self) -> None:
        if self.worker:
            self.worker.close()
        self.worker = None


def _cause(run: Run) -> str:
    return run.launched.trouble or run.launched.crash or run.failure or ""


class Trials:
    def __init__(self, reserve: Reserve, findings: Findings, tests: Sequence[Test]) -> None:
        self._reserve, self._findings, self._tests = reserve, findings, tests
        self._controls: dict[str, Run] = {}
        self._stopped = threading.Event()
        self.results: dict[str, Result] = {}  # They are by the mutant's id.
        self.unreliable: dict[str, str] = {}  # Each of these tests has why it kills nothing.
        self.troubles: dict[str, str] = {}  # Each of these mutants has why it is pending.

    def _control(self, bench: _Bench, test: Test) -> Run | None:
        """The test's run without a mutant, if that passes."""
        if test.name not in self._controls:
            if not (run := bench.original(test)).passed():
                bench.close()  # An earlier mutant may have spoilt the process.
                run = bench.original(test)
            if not run.passed():
                self.unreliable[test.name] = _cause(run)
            self._controls[test.name] = run
        return None if test.name in self.unreliable else self._controls[test.name]

    def _confirmed(self, bench: _Bench, test: Test, edit: Edit, control: Run) -> Run | None:
        """The test's run with the mutant. A failure counts only if the original then passes."""
        for _ in range(2):
            run = bench.mutant(test, edit, control)
            if run.passed() or run.launched.compile_error or run.launched.trouble:
                return run
            again = bench.original(test)
            is_edited = run.launched.crash or run.launched.programs - control.launched.programs
            if again.passed() and is_edited:
                return run
            bench.close()
        self.unreliable[test.name] = _cause(again) or _cause(run)
        return None

    def _try(self, bench: _Bench, edit: Edit) -> Result:
        reaching = self._findings.programs[edit["id"]]
        tests = [test for test in self._tests if test.programs & reaching]
        untried = set().union(*(test.programs & reaching for test in tests))
        changed: set[str] = set()
        result: Result = {}
        for test in tests:
            control = self._control(bench, test)
            if not control or not (run := self._confirmed(bench, test, edit, control)):
                continue
            launched = run.launched
            if launched.trouble:
                self.troubles[edit["id"]] = launched.trouble
                return {}
            if launched.compile_error not in (None, control.launched.compile_error):
                return {"log": launched.compile_error}
            if launched.crash:
                return {"fingerprint": edit["id"], "crash": f"in {test.name}: {launched.crash}"}
            changed |= launched.programs - control.launched.programs
            untried -= test.programs
            result["differs"] = (
                result.get("differs") or launched.outputs != control.launched.outputs
            )
            if run.failure:
                result["failure"] = f"{test.name} fails: {run.failure}"
                break
        if not result:
            self.troubles[edit["id"]] = "no test that reaches it passes without a mutant"
            return {}
        # Mutants are duplicates only if all of their code was seen.
        code = repr((sorted(changed), edit["id"] if untried else "failure" in result)).encode()
        is_original = not changed and "failure" not in result
        return result | {
            "fingerprint": ORIGINAL if is_original else hashlib.sha256(code).hexdigest()
        }

    def run(
        self,
        edits: Sequence[Edit],
        jobs: int,
        deadline: float,
        progress: Callable[[Mapping[str, Result]], None],
    ) -> None:
        """After the deadline, or an exception such as Ctrl-C, the other mutants have no result."""
        waiting = iter(edits)

        def work(bench: _Bench) -> None:
            try:
                while time.monotonic() < deadline and (edit := next(waiting, None)):
                    self.results[edit["id"]] = self._try(bench, edit)
                    progress(self.results)
            except _Stopped:
                pass
            finally:
                bench.close()

        code = self._findings.code
        benches = [_Bench(self._reserve, code, self._stopped) for _ in range(min(jobs, len(edits)))]
        with ThreadPoolExecutor(max(len(benches), 1)) as pool:
            try:
                list(pool.map(work, benches))
            finally:
                self._stopped.set()
                for worker in [bench.worker for bench in benches]:
                    if worker:
                        worker.kill()
