"""The `numoracle` command of a wheel, which hands over to the native program."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    os.environ.setdefault("NUMORACLE_PYTHON", sys.executable)  # For Triton subjects.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that.
    program = Path(__file__).parent / "bin" / "numoracle"
    os.execv(program, [str(program), *sys.argv[1:]])


if __name__ == "__main__":
    main()
