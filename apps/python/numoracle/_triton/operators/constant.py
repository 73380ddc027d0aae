"""Mutants of constants and of the counts that a mean divides by."""

import ast
import math

from numoracle._triton.operators.change import (
    Change,
    Changes,
    atom,
    brief,
    is_count,
    operator,
)
from numoracle._triton.source import Function


def _real_constant(function: Function, node: ast.AST) -> float | None:
    """The value of a float literal or named constant that arithmetic uses."""
    value = function.fact(node).constant
    if not isinstance(node, ast.Constant | ast.Name) or not isinstance(value, float):
        return None
    parent = next(function.ancestors(node))
    used = isinstance(parent, ast.BinOp | ast.UnaryOp | ast.Assign)
    return value if used and value != 0 and math.isfinite(value) else None


@operator("constant")
def shorten_constant(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.expr) and (value := _real_constant(function, node)):
        for short in sorted({float(f"{value:.{digits}g}") for digits in (2, 4)} - {value}):
            departure = {"kind": "shortened_constant", "error": abs(short / value - 1)}
            yield Change(node, f"({short!r})", f"write {short!r} for {brief(node)}", departure)


@operator("constant")
def nudge_constant(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.expr) and _real_constant(function, node):
        text, description = f"({ast.unparse(node)} * 0.999)", f"lower {brief(node)} by 0.1%"
        yield Change(node, text, description, {"kind": "nudged_constant", "error": 0.001})


@operator("constant")
def miscount(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        count = node.right
        if not isinstance(count, ast.Constant) and is_count(function, count):
            yield Change(count, f"({atom(count)} - 1)", f"divide by {brief(count)} - 1")
