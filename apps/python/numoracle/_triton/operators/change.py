"""What an operator proposes, and the patterns and texts that several operators share."""

import ast
import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from numoracle._triton.source import Function


@dataclass(frozen=True)
class Change:
    node: ast.expr | ast.stmt
    text: str  # It takes the node's place, and has one line.
    description: str
    departure: dict[str, Any] | None = None  # The parent asks whether the reference permits it.


Changes = Iterator[Change]
Finder = Callable[[Function, ast.AST], Changes]

# Each operator's family, and the function that is asked about every compiled node.
OPERATORS: dict[str, tuple[str, Finder]] = {}

NARROW = {"bf16": "bfloat16", "fp16": "float16", "fp8e4nv": "float8e4nv", "fp8e5": "float8e5"}
FORMATS = {"bf16": "bf16", "fp16": "f16", "fp8e4nv": "e4m3", "fp8e5": "e5m2", "tf32": "tf32"}
FLOATS = {"fp32", *NARROW}


def operator(family: str) -> Callable[[Finder], Finder]:
    def register(finder: Finder) -> Finder:
        OPERATORS[finder.__name__] = (family, finder)
        return finder

    return register


def atom(node: ast.AST) -> str:
    """The node's text, safe to put before a dot or beside any operator."""
    text = ast.unparse(node)
    return text if isinstance(node, ast.Name | ast.Call | ast.Subscript) else f"({text})"


def brief(node: ast.AST) -> str:
    text = ast.unparse(node)
    return f"`{text}`" if len(text) <= 40 else f"`{text[:37]}...`"


def through(text: str, dtype: str) -> str:
    return f"{text}.to(tl.{NARROW[dtype]}).to(tl.float32)"


def rounding(dtype: str) -> dict[str, Any]:
    return {"kind": "added_rounding", "format": FORMATS[dtype]}


def argument(call: ast.Call, name: str, position: int) -> ast.expr | None:
    named = (keyword.value for keyword in call.keywords if keyword.arg == name)
    return next(named, call.args[position] if position < len(call.args) else None)


def cast_operand(function: Function, node: ast.AST) -> ast.expr | None:
    if not isinstance(node, ast.Call) or function.callee(node) not in ("to", "cast"):
        return None
    # A conversion may spell out Triton's defaults, which are these.
    defaults = {"fp_downcast_rounding": ("None", "'rtne'"), "bitcast": ("False",)}
    operands = function.operands(node)
    given: dict[Any, ast.expr] = dict(zip(defaults, operands[2:], strict=False))
    given |= {keyword.arg: keyword.value for keyword in node.keywords}
    if any(function.setting(given[name]) not in defaults[name] for name in defaults.keys() & given):
        return None
    return operands[0] if operands else given.get("input")


def selection(function: Function, node: ast.AST) -> list[ast.expr]:
    """The condition and the two float values of a `tl.where`; empty for anything else."""
    if isinstance(node, ast.Call) and function.callee(node) == "where":
        return node.args if len(node.args) == 3 and function.dtype(node) in FLOATS else []
    return []


def drop_selection(function: Function, node: ast.AST, on_values: bool) -> Changes:
    if not (parts := selection(function, node)):
        return
    condition, then, otherwise = parts
    if any(function.dtype(n) in FLOATS for n in _expressions(condition)) != on_values:
        return
    # The rare case is the one with a constant, or else the first.
    kept = then if function.fact(otherwise).constant is not None else otherwise
    assert isinstance(node, ast.Call)
    yield Change(node, atom(kept), f"leave out the test {brief(condition)}")


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    return (child for child in ast.walk(node) if isinstance(child, ast.expr))


def operand(function: Function, call: ast.Call, name: str, position: int) -> ast.expr | None:
    """An argument of a function that may also be called as a method of its first argument."""
    operands = function.operands(call)
    return operands[position] if position < len(operands) else argument(call, name, position)


def with_argument(call: ast.Call, old: ast.expr, new: str) -> str:
    """The call's text, with `new` in place of one of its arguments."""
    changed = copy.copy(call)
    changed.args = [ast.Name(new) if value is old else value for value in call.args]
    changed.keywords = [
        ast.keyword(each.arg, ast.Name(new)) if each.value is old else each
        for each in call.keywords
    ]
    return ast.unparse(changed)


def standing_alone(function: Function, node: ast.AST, text: str) -> str:
    """`text` for the node's place, in brackets if an operator around it could take it apart."""
    parent = next(function.ancestors(node))
    is_safe = isinstance(parent, ast.stmt | ast.keyword | ast.Tuple | ast.List | ast.Call)
    return text if is_safe else f"({text})"


def in_loop(function: Function, node: ast.AST) -> bool:
    return any(isinstance(outer, ast.For | ast.While) for outer in function.ancestors(node))


def is_count(function: Function, node: ast.expr) -> bool:
    is_integer = "int" in function.dtype(node) or isinstance(function.fact(node).constant, int)
    return is_integer and "pointer" not in function.dtype(node)
