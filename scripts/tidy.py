"""tidy.py BUILD FILE...: runs clang-tidy on each file that changed since it last passed."""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "numoracle-tidy"
INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def with_headers(source: Path, folders: list[Path]) -> list[Path]:
    """The source and the project headers that it includes, directly or not."""
    found = [source]
    for file in found:
        for name in INCLUDE.findall(file.read_bytes()):
            candidates = (folder / name.decode() for folder in [file.parent, *folders])
            header = next((path.resolve() for path in candidates if path.is_file()), None)
            if header is not None and header not in found:
                found.append(header)
    return found


def stamp(source: Path, command: str, version: bytes) -> Path:
    """The file whose presence says that these very inputs passed."""
    folders = [Path(a or b) for a, b in re.findall(r'-I(?:"([^"]+)"|(\S+))', command)]
    digest = hashlib.sha256(version + command.replace(str(ROOT), "").encode())
    for file in [ROOT / ".clang-tidy", *with_headers(source, folders)]:
        digest.update(file.read_bytes())
    return PASSED / digest.hexdigest()


def main(build: str, *names: str) -> int:
    database = json.loads(Path(build, "compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    version = subprocess.run([TIDY, "--version"], capture_output=True, check=True).stdout
    PASSED.mkdir(parents=True, exist_ok=True)

    def passes(name: str) -> bool:
        source = Path(name).resolve()
        passed = stamp(source, commands.get(source, ""), version)
        if passed.exists():
            return True
        result = subprocess.run([TIDY, "-p", build, "--quiet", name], capture_output=True)
        if result.returncode != 0:
            print((result.stdout or result.stderr).decode(errors="replace"), flush=True)
            return False
        passed.touch()
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, names))
    print(f"clang-tidy: {sum(results)} of {len(results)} files are clean")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
