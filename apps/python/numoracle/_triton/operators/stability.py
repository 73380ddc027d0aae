"""Mutants that leave out what keeps a formula finite and accurate."""

import ast
import math
import re

from numoracle._triton.operators.change import (
    FLOATS,
    NARROW,
    Change,
    Changes,
    atom,
    brief,
    cast_operand,
    drop_selection,
    in_loop,
    operand,
    operator,
)
from numoracle._triton.source import Function


def _is_maximum(function: Function, node: ast.expr) -> bool:
    """Whether it is a call of max or maximum, or a name that is assigned one somewhere."""
    names: set[str] = set()

    def holds(value: ast.expr) -> bool:
        if isinstance(value, ast.Subscript):
            return holds(value.value)
        named = isinstance(value, ast.Name) and value.id in names
        return named or function.callee(value) in ("max", "maximum")

    for statement in function.reached():
        if isinstance(statement, ast.Assign) and holds(statement.value):
            names.update(map(ast.unparse, statement.targets))
    return holds(node)


@operator("stability")
def drop_maximum(function: Function, node: ast.AST) -> Changes:
    if not isinstance(node, ast.Assign) or function.callee(node.value) not in ("max", "maximum"):
        return
    name = ast.unparse(node.targets[0])
    subtracted = (
        name in _names(other.right)
        for other in function.reached()
        if isinstance(other, ast.BinOp) and isinstance(other.op, ast.Sub)
    )
    if function.dtype(node.value) in FLOATS and any(subtracted):
        yield Change(node.value, f"tl.zeros_like({ast.unparse(node.value)})", f"take `{name}` as 0")


def _names(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


@operator("stability")
def drop_max_subtraction(function: Function, node: ast.AST) -> Changes:
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Sub):
        return
    if function.dtype(node) in FLOATS and _is_maximum(function, node.right):
        widened = function.dtype(node.left) in NARROW and function.dtype(node) == "fp32"
        text = atom(node.left) + (".to(tl.float32)" if widened else "")
        yield Change(node, text, f"do not subtract {brief(node.right)}")


def _epsilon_sum(function: Function, node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The other term and the epsilon, if the node adds one."""
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Add):
        return None
    for other, term in ((node.left, node.right), (node.right, node.left)):
        bare = cast_operand(function, term) or term
        named = isinstance(bare, ast.Name) and re.search(r"(^|_)eps", bare.id, re.IGNORECASE)
        if named or 0 < (function.fact(bare).constant or 0) <= 1e-4:
            return other, term
    return None


@operator("stability")
def drop_epsilon(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.BinOp) and (found := _epsilon_sum(function, node)):
        yield Change(node, atom(found[0]), f"leave out {brief(found[1])}")


@operator("stability")
def scale_epsilon(function: Function, node: ast.AST) -> Changes:
    if found := _epsilon_sum(function, node):
        for factor in (10, 0.1):
            epsilon = found[1]
            text = f"({atom(epsilon)} * {factor})"
            yield Change(epsilon, text, f"multiply {brief(epsilon)} by {factor}")


@operator("stability")
def move_epsilon(function: Function, node: ast.AST) -> Changes:
    root = function.callee(node)
    if not isinstance(node, ast.Call) or root not in ("sqrt", "rsqrt") or not node.args:
        return
    if found := _epsilon_sum(function, node.args[0]):
        text = f"(tl.sqrt({ast.unparse(found[0])}) + {atom(found[1])})"
        description = f"add {brief(found[1])} after the square root"
        yield Change(node, text if root == "sqrt" else f"(1.0 / {text})", description)


@operator("stability")
def drop_clamp(function: Function, node: ast.AST) -> Changes:
    if not isinstance(node, ast.Call) or function.dtype(node) not in FLOATS or len(node.args) < 2:
        return
    value, limit = node.args[:2]
    is_limit = function.fact(limit).constant is not None or "eps" in ast.unparse(limit).lower()
    callee = function.callee(node)
    if callee == "clamp" or (callee in ("maximum", "minimum") and is_limit):
        yield Change(node, atom(value), f"do not limit {brief(value)}")


@operator("stability")
def drop_guard(function: Function, node: ast.AST) -> Changes:
    return drop_selection(function, node, on_values=True)


@operator("stability")
def reduction_start(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.Assign) and function.fact(node.value).constant == -math.inf:
        yield Change(node.value, "0.0", f"start {brief(node.targets[0])} at 0")


@operator("stability")
def drop_rescale(function: Function, node: ast.AST) -> Changes:
    if not isinstance(node, ast.Call) or function.callee(node) not in ("exp", "exp2"):
        return
    gap = operand(function, node, "x", 0)
    if not isinstance(gap, ast.BinOp) or not isinstance(gap.op, ast.Sub):
        return
    # The old maximum is the one that the loop carries, and that is next set to the new one.
    carried = (
        isinstance(other, ast.Assign)
        and ast.unparse(other.targets[0]) == ast.unparse(gap.left)
        and _is_maximum(function, other.value)
        for other in function.reached()
    )
    if in_loop(function, node) and _is_maximum(function, gap.right) and any(carried):
        text = f"(tl.zeros_like({ast.unparse(node)}) + 1.0)"
        yield Change(node, text, f"do not rescale by {brief(node)}")
