"""Running Triton kernels with no GPU."""

from collections.abc import Callable

from numoracle._native import InputError

# Python would end an emulation that nothing refers to, when it frees the generators behind it.
_running: list["Emulation"] = []


class Emulation:
    """It lasts until `close`, the end of its `with` block, or the end of the process."""

    def __init__(self, stop: Callable[[], None]) -> None:
        self._stop = stop
        _running.append(self)

    def close(self) -> None:
        """Ends this emulation, and any that began after it."""
        while self in _running:
            _running.pop()._stop()

    def __enter__(self) -> "Emulation":
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def emulate(architecture: int = 90) -> Emulation:
    """From now on, runs the PTX that Triton compiles for that GPU in numoracle's emulator.

    Tensors stay on the CPU, but say that they are on `cuda:0`, so host code runs unchanged. Use it
    in a `with` statement, or call it once, as in a conftest.py. A kernel that faults, races or
    needs what the emulator lacks raises `RuntimeError` from its launch.
    """
    if not isinstance(architecture, int) or not 75 <= architecture <= 199:
        raise InputError(f"architecture: expected a number from 75 to 199, found {architecture!r}")
    from numoracle._triton import emulation

    return Emulation(emulation.start(architecture))
