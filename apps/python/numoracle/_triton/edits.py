"""Mutants and variants, as the edits that the C++ libraries store and report."""

import ast
import hashlib
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from numoracle._native import InputError
from numoracle._triton.operators import OPERATORS, Change
from numoracle._triton.source import Function

Edit = dict[str, Any]

_SKIP = re.compile(r"#\s*numoracle:\s*skip\s+(\w+)\s*(.*)")
_DEFAULT_WARPS = (1, 4, 16)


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


def _suppression(function: Function, node: ast.expr | ast.stmt, names: Sequence[str]) -> str | None:
    """The reason in a skip comment on the node's line, or alone on the line above it."""
    above = function.line(node.lineno - 1)
    for line in (function.line(node.lineno), above if above.lstrip().startswith("#") else ""):
        if (match := _SKIP.search(line)) and match[1] in names:
            return match[2].strip()
    return None


def mutants(subject: str, function: Function) -> Iterator[Edit]:
    occurrences: Counter[tuple[str, ...]] = Counter()
    for node in function.reached():
        for name, (family, find) in OPERATORS.items():
            for change in find(function, node):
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
                    "replacements": [
                        {"file": function.file, "begin": begin, "end": end, "text": text}
                    ],
                }
                if (reason := _suppression(function, site, (name, family))) is not None:
                    edit["suppressed"] = reason
                yield edit


def _numbers(name: str, value: Any) -> list[float]:
    if not isinstance(value, list) or not all(type(v) in (int, float) and v > 0 for v in value):
        raise InputError(f"options: {name} must be a list of positive numbers")
    return value


def variants(subject: str, options: Mapping[str, Any], configs: int) -> Iterator[Edit]:
    """`configs` is the length of the longest list of an autotuner."""
    if unknown := set(options) - {"num_warps", "block_sizes"}:
        raise InputError(f"options: unknown key '{min(unknown)}'; expected num_warps, block_sizes")
    warps = _numbers("num_warps", options.get("num_warps", list(_DEFAULT_WARPS)))
    found = [("num_warps", f"num_warps={int(count)}") for count in warps]
    found.append(("no_contraction", "enable_fp_fusion=0"))
    found += [("autotune_config", f"autotune={index}") for index in range(1, configs)]
    for name, factors in options.get("block_sizes", {}).items():
        found += [("block_size", f"{name}*={factor}") for factor in _numbers(name, factors)]
    for name, flag in dict.fromkeys(found):
        edit = _edit(subject, "variant", "variant", name, flag)
        yield edit | {"description": f"launch with {flag}", "flags": [flag]}
