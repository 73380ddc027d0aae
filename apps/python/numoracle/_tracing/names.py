"""Names that the reference language takes, each given out once."""

import collections
import re

from numoracle._tracing.formats import FORMAT_WORDS

_KEYWORDS = {"and", "or", "not", "if", "elif", "else", "def", "return", "for", "in"}
_RESERVED = FORMAT_WORDS | _KEYWORDS | {"None", "True", "False", "inf", "nan", "pi"}


class Names:
    def __init__(self) -> None:
        self._taken: set[str] = set()
        self._uses: collections.Counter[str] = collections.Counter()

    def new(self, wanted: str) -> str:
        stem = re.sub(r"\W+", "_", wanted, flags=re.ASCII).strip("_")[:100] or "tensor"
        if stem[0].isdigit():
            stem = "layer" + stem
        name = stem + "_" if stem in _RESERVED else stem
        while name in self._taken:
            self._uses[stem] += 1
            name = f"{stem}_{self._uses[stem] + 1}"
        self._taken.add(name)
        return name
