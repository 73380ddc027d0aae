"""Every mutant and variant of a subject, as raw edits. The parent chooses among them."""

import ast
import hashlib
import io
import re
import tokenize
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from numoracle._triton.operators import OPERATORS, Change
from numoracle._triton.source import Function

Edit = dict[str, Any]

_VARIANT_OPERATORS = ["variant", "num_warps", "no_contraction", "autotune_config", "block_size"]

# Python's tools share a line's comment, each after a `#` of its own.
_ADDRESSED = re.compile(r"#(\s*numoracle:.*)")


def _mutant_operators() -> list[str]:
    """The names of the operators and of their families."""
    return list(dict.fromkeys(n for name, (family, _) in OPERATORS.items() for n in (family, name)))


def _edit(subject: str, role: str, family: str, operator: str, identity: object) -> Edit:
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    return {
        "id": f"{subject}.{operator}.{digest}",
        "role": role,
        "family": family,
        "operator": operator,
        "function": "",
        "file": "",
        "begin": [0, 0],
        "end": [0, 0],
        "replacements": [],
        "flags": [],
    }


def _keeping_lines(function: Function, change: Change) -> str:
    """The change's text, over as many lines as the node that it replaces."""
    breaks = function.text(change.node).count("\n")
    padding = ("\n" + " " * (function.tree.col_offset + 8)) * breaks
    if isinstance(change.node, ast.stmt):
        return change.text + "\n" * breaks
    return f"({change.text}{padding})" if breaks else change.text


def edited_modules(modules: Mapping[str, Any], replacements: Sequence[Any]) -> dict[str, str]:
    """The new text of each module that an edit changes. `modules` has them by their files."""
    texts: dict[str, bytes] = {}
    for change in sorted(replacements, key=lambda change: -change["begin"]):
        module = modules[change["file"]]
        text = texts.get(module["module"], module["text"].encode())
        before, after = text[: change["begin"]], text[change["end"] :]
        texts[module["module"]] = before + change["text"].encode() + after
    return {name: text.decode() for name, text in texts.items()}


def _comments(file: str, text: str) -> Iterator[dict[str, Any]]:
    """Those that are addressed to numoracle, each with the line of code that it covers."""
    tokens = list(tokenize.generate_tokens(io.StringIO(text, newline=None).readline))
    code = [token for token in tokens if token.string.strip() and token.type != tokenize.COMMENT]
    for token in tokens:
        if token.type == tokenize.COMMENT and (match := _ADDRESSED.search(token.string)):
            line, column = token.start
            covers = next((max(line, c.start[0]) for c in code if c.end[0] >= line), line)
            begin = [line, column + match.start() + 1]
            yield {"file": file, "begin": begin, "covers": covers, "text": match[1]}


def _changes(compiles: Sequence[Function]) -> Iterator[tuple[str, Change, list[int]]]:
    """Each operator's changes, in the order of the source, with the compiles that have them."""
    found: dict[Any, tuple[str, Change, list[int]]] = {}
    for index, function in enumerate(compiles):
        for node in function.reached():
            for name, (_, find) in OPERATORS.items():
                for change in find(function, node):
                    key = function.span(node), name, function.span(change.node), change.text
                    found.setdefault(key, (name, change, []))[2].append(index)
    return (found[key] for key in sorted(found, key=lambda key: key[0]))


def mutants(subject: str, compiles: Sequence[Function]) -> Iterator[tuple[Edit, list[int]]]:
    """The mutants of one function, each with the indices of the compiles that it applies to."""
    function = compiles[0]
    occurrences: Counter[tuple[str, ...]] = Counter()
    for name, change, indices in _changes(compiles):
        family = OPERATORS[name][0]
        site = change.node
        key = (function.file, function.tree.name, name, ast.unparse(site), change.text)
        occurrences[key] += 1
        begin, end = function.span(site)
        text = _keeping_lines(function, change)
        edit = _edit(subject, "mutant", family, name, (key, occurrences[key])) | {
            "description": change.description,
            "function": function.tree.name,
            "file": function.file,
            "begin": [site.lineno, site.col_offset + 1],
            "end": [site.end_lineno, (site.end_col_offset or 0) + 1],
            "replacements": [{"file": function.file, "begin": begin, "end": end, "text": text}],
        }
        if change.departure is not None:
            edit["departure"] = change.departure
        yield edit, indices


def raw_edits(
    edits: list[Edit], sources: Mapping[str, str], functions: Iterable[str]
) -> dict[str, Any]:
    """The keys of a reply to `analyse` from which the parent chooses."""
    return {
        "sources": sources,
        "edits": edits,
        "comments": [each for name in sources for each in _comments(name, sources[name])],
        "functions": sorted(functions),
        "mutant_operators": _mutant_operators(),
        "variant_operators": _VARIANT_OPERATORS,
    }


def variants(subject: str, options: Mapping[str, Any], configs: int) -> Iterator[Edit]:
    """`configs` is the length of the longest list of an autotuner."""
    found = [("num_warps", f"num_warps={count}") for count in options["num_warps"]]
    found.append(("no_contraction", "enable_fp_fusion=0"))
    found += [("autotune_config", f"autotune={index}") for index in range(1, configs)]
    for name, factors in options["block_sizes"].items():
        found += [("block_size", f"{name}*={factor}") for factor in factors]
    for name, flag in dict.fromkeys(found):
        edit = _edit(subject, "variant", "variant", name, flag)
        yield edit | {"description": f"launch with {flag}", "flags": [flag]}
