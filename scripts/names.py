"""names.py FILE...: checks that each C++ name has one meaning.

Two headers of the product may not declare the same type name. Two sources of one folder may not
declare the same private name: a folder is compiled as one unit, in which one file's private
function would silently become an overload for the next file. The files must be formatted, so that
declarations at namespace scope start in the first column.
"""

import re
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

RAW_STRING = re.compile(r'R"(\w*)\(.*?\)\1"', re.DOTALL)
PRIVATE_PART = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.DOTALL | re.MULTILINE)
TYPE = re.compile(r"^(?:struct|class|enum class|enum) (\w+)(?= \{| :| final)", re.MULTILINE)
FUNCTION_OR_VALUE = re.compile(
    r"^(?!using|template|struct|class|enum|namespace|static_assert)"
    r"[\w\[][^(={\n]*?[ &*](\w+)(?:\(| =|\{|\[|;)",
    re.MULTILINE,
)


def names_in(code: str) -> set[str]:
    return {*TYPE.findall(code), *FUNCTION_OR_VALUE.findall(code)}


@cache
def declared_in(header: Path) -> set[str]:
    return names_in(header.read_text())


def clashes(files: list[Path]) -> list[str]:
    types: dict[str, list[Path]] = defaultdict(list)
    private: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for file in files:
        code = RAW_STRING.sub("", file.read_text())
        if file.suffix == ".cpp":
            for name in names_in("".join(PRIVATE_PART.findall(code))):
                private[file.parent, name].append(file)
        elif file.parts[0] != "tests":
            for name in set(TYPE.findall(code)):
                types[name].append(file)
    for (folder, name), sources in private.items():
        headers = (file for file in files if file.parent == folder and file.suffix == ".hpp")
        sources += (header for header in headers if name in declared_in(header))
    found = [*types.items(), *((name, sources) for (_, name), sources in private.items())]
    return [
        f"'{name}' is declared in {' and '.join(map(str, places))}"
        for name, places in sorted(found)
        if len(places) > 1
    ]


if __name__ == "__main__":
    found = clashes([Path(name) for name in sys.argv[1:]])
    print("\n".join(found) or "names: no clash")
    sys.exit(1 if found else 0)
