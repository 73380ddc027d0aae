"""Mutants of the ways in which threads and blocks wait for each other."""

import ast

from numoracle._triton.operators.change import (
    Change,
    Changes,
    atom,
    brief,
    operand,
    operator,
)
from numoracle._triton.source import Function


@operator("parallel")
def drop_barrier(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.Expr) and function.callee(node.value) == "debug_barrier":
        yield Change(node, "pass", "leave out the barrier")


@operator("parallel")
def plain_atomic(function: Function, node: ast.AST) -> Changes:
    if not isinstance(node, ast.Expr) or not isinstance(call := node.value, ast.Call):
        return
    combined = {
        "atomic_add": "{} + {}",
        "atomic_max": "tl.maximum({}, {})",
        "atomic_min": "tl.minimum({}, {})",
    }
    if (form := combined.get(function.callee(call))) is None:
        return
    pointer, value, mask = (
        operand(function, call, name, index)
        for index, name in enumerate(("pointer", "val", "mask"))
    )
    if pointer and value and function.dtype(pointer).startswith("pointer"):
        place, masked = ast.unparse(pointer), f", mask={ast.unparse(mask)}" if mask else ""
        total = form.format(f"tl.load({place}{masked})", atom(value))
        yield Change(
            node, f"tl.store({place}, {total}{masked})", f"update {brief(pointer)} in two steps"
        )
