"""The operators of mutation testing in general: slips of one token, and lost statements."""

import ast
import re

from numoracle._triton.operators.change import (
    FLOATS,
    Change,
    Changes,
    atom,
    brief,
    operand,
    operator,
    standing_alone,
)
from numoracle._triton.source import Function

# Each class of the syntax tree has the symbols that it is mistaken for.
_Swaps = dict[type, tuple[str, ...]]
_ON_REALS: _Swaps = {ast.Add: ("-",), ast.Sub: ("+",), ast.Mult: ("/",), ast.Div: ("*",)}
_ON_INTEGERS: _Swaps = {
    ast.Add: ("-",),
    ast.Sub: ("+",),
    ast.Mult: ("//",),
    ast.FloorDiv: ("%",),
    ast.Mod: ("//",),
    ast.LShift: (">>",),
    ast.RShift: ("<<",),
    ast.BitAnd: ("|",),
    ast.BitOr: ("&",),
}
_IN_PLACE: _Swaps = {ast.Add: ("-=", "="), ast.Sub: ("+=",), ast.Mult: ("/=",), ast.Div: ("*=",)}
_REVERSED: _Swaps = {
    ast.Eq: ("!=",),
    ast.NotEq: ("==",),
    ast.Lt: (">",),
    ast.Gt: ("<",),
    ast.LtE: (">=",),
    ast.GtE: ("<=",),
}
_TIES: _Swaps = {ast.Lt: ("<=",), ast.LtE: ("<",), ast.Gt: (">=",), ast.GtE: (">",)}
_LOGICAL: _Swaps = {ast.BitAnd: ("|",), ast.BitOr: ("&",), ast.And: ("or",), ast.Or: ("and",)}


def _is_real(function: Function, node: ast.AST) -> bool:
    return function.dtype(node) in (*FLOATS, "fp64")


def _swap(
    function: Function, node: ast.expr, parts: list[ast.expr], symbols: tuple[str, ...]
) -> Changes:
    for symbol in symbols:
        text = standing_alone(function, node, f" {symbol} ".join(map(_term, parts)))
        yield Change(node, text, f"use `{symbol}` in {brief(node)}")


def _term(node: ast.expr) -> str:
    return ast.unparse(node) if isinstance(node, ast.Constant) else atom(node)


@operator("classic")
def swap_arithmetic(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.BinOp):
        is_integer = (
            re.fullmatch(r"u?int\d\d?", function.dtype(node)) and function.dtype(node) != "int1"
        )
        swaps = _ON_REALS if _is_real(function, node) else _ON_INTEGERS if is_integer else {}
        yield from _swap(function, node, [node.left, node.right], swaps.get(type(node.op), ()))
    elif isinstance(node, ast.AugAssign) and _is_real(function, node.target):
        # Triton refuses a variable that changes its type or its shape in a loop.
        keeps_type = function.fact(node.value) == function.fact(node.target)
        for symbol in _IN_PLACE.get(type(node.op), ()):
            if symbol != "=" or keeps_type:
                text = f"{ast.unparse(node.target)} {symbol} {ast.unparse(node.value)}"
                yield Change(node, text, f"use `{symbol}` in {brief(node)}")


@operator("classic")
def swap_relational(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and function.dtype(node):
        kind, parts = type(node.ops[0]), [node.left, *node.comparators]
        ties = _TIES.get(kind, ()) if any(_is_real(function, part) for part in parts) else ()
        yield from _swap(function, node, parts, _REVERSED.get(kind, ()) + ties)


@operator("classic")
def swap_logical(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.BinOp | ast.BoolOp) and function.dtype(node) == "int1":
        parts = node.values if isinstance(node, ast.BoolOp) else [node.left, node.right]
        yield from _swap(function, node, parts, _LOGICAL.get(type(node.op), ()))


@operator("classic")
def drop_negation(function: Function, node: ast.AST) -> Changes:
    matters = function.dtype(node) or isinstance(function.fact(node).constant, float)
    if isinstance(node, ast.UnaryOp) and not isinstance(node.op, ast.UAdd) and matters:
        yield Change(node, _term(node.operand), f"do not negate {brief(node.operand)}")


@operator("classic")
def drop_abs(function: Function, node: ast.AST) -> Changes:
    if not isinstance(node, ast.Call) or function.callee(node) != "abs":
        return
    if function.dtype(node) and (value := operand(function, node, "x", 0)):
        yield Change(node, atom(value), f"keep the sign of {brief(value)}")


@operator("classic")
def swap_min_max(function: Function, node: ast.AST) -> Changes:
    name = function.callee(node)
    if not isinstance(node, ast.Call) or not function.dtype(node):
        return
    if re.fullmatch(r"(arg)?(min|max)|(min|max)imum", name):
        other = name.replace("min", "max") if "min" in name else name.replace("max", "min")
        # Python's own min and max take two values, where Triton's reduce one.
        is_builtin = isinstance(node.func, ast.Name) and node.func.id == name
        arguments = ", ".join(map(ast.unparse, function.operands(node) + node.keywords))
        text = f"{other if is_builtin else 'tl.' + other}({arguments})"
        yield Change(node, text, f"use `{other}` in {brief(node)}")


def _updates(function: Function, node: ast.Assign) -> bool:
    """Whether it gives a tensor a new value of the same type, made from its old one."""
    name = ast.unparse(node.targets[0])
    return bool(function.dtype(node.value)) and any(
        isinstance(old, ast.Name)
        and old.id == name
        and function.fact(old) == function.fact(node.value)
        for old in ast.walk(node.value)
    )


@operator("classic")
def delete_statement(function: Function, node: ast.AST) -> Changes:
    writes = isinstance(node, ast.Expr) and re.match(
        "store|atomic_|scatter", function.callee(node.value)
    )
    updates = isinstance(node, ast.Assign) and _updates(function, node)
    if isinstance(node, ast.stmt) and (writes or updates or isinstance(node, ast.AugAssign)):
        yield Change(node, "pass", f"leave out {brief(node)}")
