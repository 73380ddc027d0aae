"""Mutants of conversions, however they are spelt, and of the scales that go with them."""

import ast
import math

from numoracle._triton.operators.change import (
    FLOATS,
    FORMATS,
    NARROW,
    Change,
    Changes,
    argument,
    atom,
    brief,
    cast_operand,
    operand,
    operator,
    rounding,
    standing_alone,
    through,
)
from numoracle._triton.source import Function


def _stored(function: Function, call: ast.Call) -> tuple[ast.expr, str] | None:
    """The value that a call writes through a pointer or a descriptor, and its type there."""
    callee = function.callee(call)
    if callee not in ("store", "atomic_add", "store_tensor_descriptor"):
        return None
    if isinstance(call.func, ast.Attribute) and function.fact(call.func.value).element:
        place: ast.expr | None = call.func.value
        value = operand(function, call, "val", 1) if function.dtype(call.func.value) else None
        value = value or argument(call, "value", 1)
    elif callee == "store_tensor_descriptor":
        place, value = argument(call, "desc", 0), argument(call, "value", 2)
    else:
        place = argument(call, "pointer", 0)
        value = argument(call, "value" if callee == "store" else "val", 1)
    return (value, function.fact(place).element or "") if place and value else None


def _narrowing(function: Function, node: ast.AST) -> tuple[ast.expr, ast.expr, str] | None:
    """A conversion from f32, written or made by a store: its site, its operand and its target."""
    value = cast_operand(function, node)
    site, target = node, function.dtype(node)
    if isinstance(node, ast.Call) and (stored := _stored(function, node)):
        site = value = stored[0]
        target = stored[1]
    if value is None or function.dtype(value) != "fp32" or target not in NARROW:
        return None
    assert isinstance(site, ast.expr)
    return site, value, target


@operator("precision")
def drop_cast(function: Function, node: ast.AST) -> Changes:
    if (found := _narrowing(function, node)) and found[0] is node:
        site, value, target = found
        departure = {"kind": "omitted_cast", "format": FORMATS[target]}
        yield Change(site, atom(value), f"do not round {brief(value)}", departure)


@operator("conversion")
def round_toward_zero(function: Function, node: ast.AST) -> Changes:
    # Triton cannot truncate to FP8.
    if (found := _narrowing(function, node)) and found[2] in ("bf16", "fp16"):
        site, value, target = found
        text = f'{atom(value)}.to(tl.{NARROW[target]}, fp_downcast_rounding="rtz")'
        yield Change(site, text, f"convert {brief(value)} toward zero")


@operator("conversion")
def round_twice(function: Function, node: ast.AST) -> Changes:
    if found := _narrowing(function, node):
        site, value, target = found
        first = "fp16" if target == "bf16" else "bf16"
        text = f"{through(atom(value), first)}.to(tl.{NARROW[target]})"
        description = f"convert {brief(value)} by way of {FORMATS[first]}"
        yield Change(site, text, description, rounding(first))


@operator("conversion")
def truncate_integer(function: Function, node: ast.AST) -> Changes:
    rounders = ("rint", "nearbyint", "round", "llrint", "llround", "float2int_rn")
    if isinstance(node, ast.Call) and function.callee(node) in rounders and node.args:
        value, dtype = node.args[0], function.dtype(node).replace("fp", "float")
        if dtype and function.dtype(value) in FLOATS:
            text = f"{atom(value)}.to(tl.int32).to(tl.{dtype})"
            yield Change(node, text, f"truncate {brief(value)}")


@operator("scale")
def format_maximum(function: Function, node: ast.AST) -> Changes:
    confusions = {448.0: 240.0, 240.0: 448.0, 57344.0: 448.0, 127.0: 128.0}
    value = function.fact(node).constant
    if not isinstance(node, ast.Constant | ast.Name) or not isinstance(value, float):
        return
    if other := confusions.get(abs(value)):
        text = repr(math.copysign(other, value))
        yield Change(node, standing_alone(function, node, text), f"use {text} for {brief(node)}")


@operator("scale")
def block_exponent(function: Function, node: ast.AST) -> Changes:
    name = function.callee(node)
    if not isinstance(node, ast.Call) or name not in ("ceil", "floor") or not node.args:
        return
    if function.callee(node.args[0]) == "log2":
        other = "floor" if name == "ceil" else "ceil"
        text = f"tl.{other}({ast.unparse(node.args[0])})"
        yield Change(node, text, f"use `{other}` for `{name}`")
