"""Mutants that keep a value in too narrow a format."""

import ast
import os

from numoracle._triton.operators.change import (
    FORMATS,
    NARROW,
    Change,
    Changes,
    argument,
    atom,
    brief,
    cast_operand,
    in_loop,
    operand,
    operator,
    rounding,
    through,
    with_argument,
)
from numoracle._triton.source import Function

_EXACT_CALLS = {"load", "to", "cast", "zeros", "zeros_like", "full", "where", "reshape", "abs"}


def _round_intermediate(function: Function, node: ast.AST, dtype: str) -> Changes:
    if not isinstance(node, ast.Assign | ast.AugAssign | ast.Return) or node.value is None:
        return
    value = node.value
    if function.dtype(value) != "fp32" or not isinstance(value, ast.BinOp | ast.Call):
        return
    # Exact methods such as `x.cast(...)` are sites too, as reports already hold their mutants' ids.
    is_method = isinstance(value, ast.Call) and function.operands(value) is not value.args
    callee = function.callee(value)
    if callee not in _EXACT_CALLS or (is_method and callee != "to"):
        subject = node.targets[0] if isinstance(node, ast.Assign) else value
        description = f"round {brief(subject)} through {FORMATS[dtype]}"
        yield Change(value, through(atom(value), dtype), description, rounding(dtype))


def _factors(function: Function, node: ast.AST) -> list[ast.expr]:
    """The two matrices of a `tl.dot`; empty for anything else."""
    if isinstance(node, ast.Call) and function.callee(node) == "dot":
        left, right = argument(node, "input", 0), argument(node, "other", 1)
        return [left, right] if left and right else []
    return []


def _round_factors(function: Function, node: ast.AST, dtype: str) -> Changes:
    for factor in _factors(function, node):
        if isinstance(node, ast.Call) and function.dtype(factor) == "fp32":
            text = with_argument(node, factor, through(atom(factor), dtype))
            description = f"round the factor {brief(factor)} through {FORMATS[dtype]}"
            yield Change(node, text, description, rounding(dtype))


@operator("precision")
def round_bf16(function: Function, node: ast.AST) -> Changes:
    yield from _round_intermediate(function, node, "bf16")
    yield from _round_factors(function, node, "bf16")


@operator("precision")
def round_f16(function: Function, node: ast.AST) -> Changes:
    return _round_intermediate(function, node, "fp16")


@operator("precision")
def round_tf32(function: Function, node: ast.AST) -> Changes:
    factors = _factors(function, node)
    if not isinstance(node, ast.Call) or not factors or function.dtype(factors[0]) != "fp32":
        return
    description, is_set = f"multiply {brief(factors[0])} in tf32", False
    for name, position, in_tf32 in (("input_precision", 3, "'tf32'"), ("allow_tf32", 4, "True")):
        setting = argument(node, name, position)
        is_set |= setting is not None
        if setting is not None and ast.unparse(setting) not in (in_tf32, "None"):
            yield Change(setting, in_tf32, description, rounding("tf32"))
    if not is_set and os.environ.get("TRITON_F32_DEFAULT", "tf32") != "tf32":
        text = f"{ast.unparse(node)[:-1]}, input_precision='tf32')"
        yield Change(node, text, description, rounding("tf32"))


def _narrow_sum(function: Function, call: ast.Call) -> Changes:
    operands = function.operands(call)
    if function.dtype(call) == "fp32" and operands and function.dtype(operands[0]) == "fp32":
        terms, *rest = operands
        name = ast.unparse(call.func) if operands is call.args else "tl.sum"
        arguments = [f"{atom(terms)}.to(tl.bfloat16)", *map(ast.unparse, rest + call.keywords)]
        text = f"{name}({', '.join(arguments)}).to(tl.float32)"
        yield Change(call, text, f"sum {brief(terms)} in bf16", rounding("bf16"))


def _narrow_product(function: Function, call: ast.Call) -> Changes:
    total = argument(call, "acc", 2 if function.callee(call) == "dot" else 6)
    if total is not None and function.dtype(total) == "fp32":
        for dtype in ("bf16", "fp16"):
            text = with_argument(call, total, through(atom(total), dtype))
            description = f"accumulate {brief(total)} in {FORMATS[dtype]}"
            yield Change(call, text, description, rounding(dtype))
    # Of the 16-bit formats, only f16 has an accumulator of its own in the tensor cores.
    factors = _factors(function, call)
    is_plain = total is None and argument(call, "out_dtype", 6) is None
    if is_plain and factors and function.dtype(factors[0]) == "fp16":
        text = f"{ast.unparse(call)[:-1]}, out_dtype=tl.float16).to(tl.float32)"
        yield Change(call, text, f"sum the products of {brief(call)} in f16", rounding("fp16"))


@operator("precision")
def narrow_accumulator(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.Call) and function.callee(node) == "sum":
        yield from _narrow_sum(function, node)
    elif isinstance(node, ast.Call) and function.callee(node) in ("dot", "dot_scaled"):
        yield from _narrow_product(function, node)
    elif isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add):
        if not in_loop(function, node) or function.dtype(node.target) != "fp32":
            return
        total = ast.unparse(node.target)
        is_product = function.callee(node.value) in ("dot", "dot_scaled")
        for dtype in ("bf16", "fp16") if is_product else ("bf16",):
            rounded = through(f"({total} + {atom(node.value)})", dtype)
            description = f"accumulate `{total}` in {FORMATS[dtype]}"
            yield Change(node, f"{total} = {rounded}", description, rounding(dtype))


@operator("precision")
def drop_widening(function: Function, node: ast.AST) -> Changes:
    value = cast_operand(function, node)
    if not isinstance(node, ast.Call) or function.dtype(node) != "fp32":
        return
    if value and function.dtype(value) in NARROW:
        departure = rounding(function.dtype(value))
        yield Change(node, atom(value), f"do not widen {brief(value)}", departure)
    elif function.callee(node) in ("sum", "cumsum") and (
        terms := operand(function, node, "input", 0)
    ):
        wider = operand(function, node, "dtype", 3)
        if wider is not None and function.dtype(terms) in NARROW:
            text = f"{with_argument(node, wider, 'None')}.to(tl.float32)"
            departure = rounding(function.dtype(terms))
            yield Change(node, text, f"do not widen {brief(terms)}", departure)
