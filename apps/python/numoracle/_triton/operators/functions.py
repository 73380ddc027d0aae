"""The math family: mutants that compute a function in a worse way, or another function."""

import ast

from numoracle._triton.operators.change import (
    Change,
    Changes,
    atom,
    brief,
    operand,
    operator,
    rounding,
    standing_alone,
    through,
)
from numoracle._triton.source import Function

_CONFUSED = {
    "exp": "exp2",
    "exp2": "exp",
    "log": "log2",
    "log2": "log",
    "sin": "cos",
    "cos": "sin",
    "sqrt": "rsqrt",
    "rsqrt": "sqrt",
}


def _applied(function: Function, node: ast.AST, *names: str) -> str | None:
    """The text of the operand, if the node applies one of these functions in f32."""
    if isinstance(node, ast.Call) and function.callee(node) in names:
        value = operand(function, node, "x", 0)
        if value is not None and function.dtype(node) == function.dtype(value) == "fp32":
            return atom(value)
    return None


def _rewrite(function: Function, node: ast.AST, name: str, formula: str, words: str) -> Changes:
    if isinstance(node, ast.Call) and (value := _applied(function, node, name)):
        text = standing_alone(function, node, formula.format(x=value))
        yield Change(node, text, f"compute {brief(node)} as {words}")


@operator("math")
def half_function(function: Function, node: ast.AST) -> Changes:
    names = (*_CONFUSED, "tanh", "sigmoid", "erf")
    if isinstance(node, ast.Call) and (value := _applied(function, node, *names)):
        name = function.callee(node)
        callee = ast.unparse(node.func) if function.operands(node) is node.args else f"tl.{name}"
        text = through(f"{callee}({through(value, 'fp16')})", "fp16")
        yield Change(node, text, f"compute `{name}` from and to f16", rounding("fp16"))


@operator("math")
def naive_expm1(function: Function, node: ast.AST) -> Changes:
    return _rewrite(function, node, "expm1", "tl.exp({x}) - 1.0", "exp(x) - 1")


@operator("math")
def naive_log1p(function: Function, node: ast.AST) -> Changes:
    return _rewrite(function, node, "log1p", "tl.log(1.0 + {x})", "log(1 + x)")


@operator("math")
def overflowing_tanh(function: Function, node: ast.AST) -> Changes:
    formula = "(tl.exp(2.0 * {x}) - 1.0) / (tl.exp(2.0 * {x}) + 1.0)"
    return _rewrite(function, node, "tanh", formula, "(e^2x - 1) / (e^2x + 1)")


@operator("math")
def overflowing_sigmoid(function: Function, node: ast.AST) -> Changes:
    return _rewrite(
        function, node, "sigmoid", "tl.exp({x}) / (1.0 + tl.exp({x}))", "e^x / (1 + e^x)"
    )


@operator("math")
def swap_function(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.Call) and (value := _applied(function, node, *_CONFUSED)):
        name = function.callee(node)
        yield Change(
            node, f"tl.{_CONFUSED[name]}({value})", f"use `{_CONFUSED[name]}` for `{name}`"
        )
