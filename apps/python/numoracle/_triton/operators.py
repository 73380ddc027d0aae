"""The mutation operators for Triton source. Their names are those of the CUDA operators."""

import ast
import math
import re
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

_NARROW = {"bf16": "bfloat16", "fp16": "float16", "fp8e4nv": "float8e4nv", "fp8e5": "float8e5"}
_FORMATS = {"bf16": "bf16", "fp16": "f16", "fp8e4nv": "e4m3", "fp8e5": "e5m2", "tf32": "tf32"}
_FLOATS = {"fp32", *_NARROW}
_EXACT_CALLS = {"load", "to", "cast", "zeros", "zeros_like", "full", "where", "reshape", "abs"}


def operator(family: str) -> Callable[[Finder], Finder]:
    def register(finder: Finder) -> Finder:
        OPERATORS[finder.__name__] = (family, finder)
        return finder

    return register


def _atom(node: ast.AST) -> str:
    """The node's text, safe to put before a dot or beside any operator."""
    text = ast.unparse(node)
    return text if isinstance(node, ast.Name | ast.Call | ast.Subscript) else f"({text})"


def _brief(node: ast.AST) -> str:
    text = ast.unparse(node)
    return f"`{text}`" if len(text) <= 40 else f"`{text[:37]}...`"


def _through(text: str, dtype: str) -> str:
    return f"{text}.to(tl.{_NARROW[dtype]}).to(tl.float32)"


def _rounding(dtype: str) -> dict[str, Any]:
    return {"kind": "added_rounding", "format": _FORMATS[dtype]}


def _keyword(call: ast.Call, name: str, position: int) -> ast.expr | None:
    named = (keyword.value for keyword in call.keywords if keyword.arg == name)
    return next(named, call.args[position] if position < len(call.args) else None)


def _cast_operand(function: Function, node: ast.AST) -> ast.expr | None:
    if not isinstance(node, ast.Call) or function.callee(node) not in ("to", "cast"):
        return None
    # A conversion may spell out Triton's defaults, which are these.
    defaults = {"fp_downcast_rounding": ("None", "'rtne'"), "bitcast": ("False",)}
    operands = function.operands(node)
    given: dict[Any, ast.expr] = dict(zip(defaults, operands[2:], strict=False))
    given |= {keyword.arg: keyword.value for keyword in node.keywords}
    if any(ast.unparse(given[name]) not in defaults[name] for name in defaults.keys() & given):
        return None
    return operands[0] if operands else given.get("input")


def _narrowing(function: Function, node: ast.AST) -> tuple[ast.expr, ast.expr, str] | None:
    """A conversion from f32, written or made by a store: its site, its operand and its target."""
    operand = _cast_operand(function, node)
    site, target = node, function.dtype(node)
    if isinstance(node, ast.Call) and function.callee(node) == "store":
        pointer, value = _keyword(node, "pointer", 0), _keyword(node, "value", 1)
        if pointer and value:
            site = operand = value
            target = function.dtype(pointer).removeprefix("pointer<").removesuffix(">")
    if operand is None or function.dtype(operand) != "fp32" or target not in _NARROW:
        return None
    assert isinstance(site, ast.expr)
    return site, operand, target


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
        description = f"round {_brief(subject)} through {_FORMATS[dtype]}"
        yield Change(value, _through(_atom(value), dtype), description, _rounding(dtype))


@operator("precision")
def round_bf16(function: Function, node: ast.AST) -> Changes:
    return _round_intermediate(function, node, "bf16")


@operator("precision")
def round_f16(function: Function, node: ast.AST) -> Changes:
    return _round_intermediate(function, node, "fp16")


@operator("precision")
def round_tf32(function: Function, node: ast.AST) -> Changes:
    if not isinstance(node, ast.Call) or function.callee(node) != "dot":
        return
    if not node.args or function.dtype(node.args[0]) != "fp32":
        return
    description = f"multiply {_brief(node.args[0])} in tf32"
    for name, position, in_tf32 in (("input_precision", 3, "'tf32'"), ("allow_tf32", 4, "True")):
        setting = _keyword(node, name, position)
        if setting is not None and ast.unparse(setting) not in (in_tf32, "None"):
            yield Change(setting, in_tf32, description, _rounding("tf32"))


@operator("precision")
def narrow_accumulator(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.Call) and function.callee(node) == "sum":
        operands = function.operands(node)
        if function.dtype(node) == "fp32" and operands and function.dtype(operands[0]) == "fp32":
            terms, *rest = operands
            name = ast.unparse(node.func) if operands is node.args else "tl.sum"
            arguments = [f"{_atom(terms)}.to(tl.bfloat16)", *map(ast.unparse, rest + node.keywords)]
            text = f"{name}({', '.join(arguments)}).to(tl.float32)"
            yield Change(node, text, f"sum {_brief(terms)} in bf16", _rounding("bf16"))
    elif isinstance(node, ast.AugAssign) and isinstance(node.op, ast.Add):
        in_loop = any(isinstance(a, ast.For | ast.While) for a in function.ancestors(node))
        if in_loop and function.dtype(node.target) == "fp32":
            total = ast.unparse(node.target)
            rounded = _through(f"({total} + {_atom(node.value)})", "bf16")
            description = f"accumulate `{total}` in bf16"
            yield Change(node, f"{total} = {rounded}", description, _rounding("bf16"))


@operator("precision")
def drop_widening(function: Function, node: ast.AST) -> Changes:
    operand = _cast_operand(function, node)
    if operand and function.dtype(operand) in _NARROW and function.dtype(node) == "fp32":
        assert isinstance(node, ast.Call)
        departure = _rounding(function.dtype(operand))
        yield Change(node, _atom(operand), f"do not widen {_brief(operand)}", departure)


@operator("precision")
def drop_cast(function: Function, node: ast.AST) -> Changes:
    if (found := _narrowing(function, node)) and found[0] is node:
        site, operand, target = found
        departure = {"kind": "omitted_cast", "format": _FORMATS[target]}
        yield Change(site, _atom(operand), f"do not round {_brief(operand)}", departure)


@operator("conversion")
def round_toward_zero(function: Function, node: ast.AST) -> Changes:
    # Triton cannot truncate to FP8.
    if (found := _narrowing(function, node)) and found[2] in ("bf16", "fp16"):
        site, operand, target = found
        text = f'{_atom(operand)}.to(tl.{_NARROW[target]}, fp_downcast_rounding="rtz")'
        yield Change(site, text, f"convert {_brief(operand)} toward zero")


@operator("conversion")
def round_twice(function: Function, node: ast.AST) -> Changes:
    if found := _narrowing(function, node):
        site, operand, target = found
        first = "fp16" if target == "bf16" else "bf16"
        text = f"{_through(_atom(operand), first)}.to(tl.{_NARROW[target]})"
        description = f"convert {_brief(operand)} by way of {_FORMATS[first]}"
        yield Change(site, text, description, _rounding(first))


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
    if function.dtype(node.value) in _FLOATS and any(subtracted):
        yield Change(node.value, f"tl.zeros_like({ast.unparse(node.value)})", f"take `{name}` as 0")


def _names(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


@operator("stability")
def drop_max_subtraction(function: Function, node: ast.AST) -> Changes:
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Sub):
        return
    if function.dtype(node) in _FLOATS and _is_maximum(function, node.right):
        widened = function.dtype(node.left) in _NARROW and function.dtype(node) == "fp32"
        text = _atom(node.left) + (".to(tl.float32)" if widened else "")
        yield Change(node, text, f"do not subtract {_brief(node.right)}")


def _epsilon_sum(function: Function, node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The other term and the epsilon, if the node adds one."""
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ast.Add):
        return None
    for other, term in ((node.left, node.right), (node.right, node.left)):
        bare = _cast_operand(function, term) or term
        named = isinstance(bare, ast.Name) and re.search(r"(^|_)eps", bare.id, re.IGNORECASE)
        if named or 0 < (function.fact(bare).constant or 0) <= 1e-4:
            return other, term
    return None


@operator("stability")
def drop_epsilon(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.BinOp) and (found := _epsilon_sum(function, node)):
        yield Change(node, _atom(found[0]), f"leave out {_brief(found[1])}")


@operator("stability")
def scale_epsilon(function: Function, node: ast.AST) -> Changes:
    if found := _epsilon_sum(function, node):
        for factor in (10, 0.1):
            epsilon = found[1]
            text = f"({_atom(epsilon)} * {factor})"
            yield Change(epsilon, text, f"multiply {_brief(epsilon)} by {factor}")


@operator("stability")
def move_epsilon(function: Function, node: ast.AST) -> Changes:
    root = function.callee(node)
    if not isinstance(node, ast.Call) or root not in ("sqrt", "rsqrt") or not node.args:
        return
    if found := _epsilon_sum(function, node.args[0]):
        text = f"(tl.sqrt({ast.unparse(found[0])}) + {_atom(found[1])})"
        description = f"add {_brief(found[1])} after the square root"
        yield Change(node, text if root == "sqrt" else f"(1.0 / {text})", description)


@operator("stability")
def drop_clamp(function: Function, node: ast.AST) -> Changes:
    if not isinstance(node, ast.Call) or function.dtype(node) not in _FLOATS or len(node.args) < 2:
        return
    value, limit = node.args[:2]
    is_limit = function.fact(limit).constant is not None or "eps" in ast.unparse(limit).lower()
    callee = function.callee(node)
    if callee == "clamp" or (callee in ("maximum", "minimum") and is_limit):
        yield Change(node, _atom(value), f"do not limit {_brief(value)}")


def _selection(function: Function, node: ast.AST) -> list[ast.expr]:
    """The condition and the two float values of a `tl.where`; empty for anything else."""
    if isinstance(node, ast.Call) and function.callee(node) == "where":
        return node.args if len(node.args) == 3 and function.dtype(node) in _FLOATS else []
    return []


def _drop_selection(function: Function, node: ast.AST, on_values: bool) -> Changes:
    if not (parts := _selection(function, node)):
        return
    condition, then, otherwise = parts
    if any(function.dtype(n) in _FLOATS for n in _expressions(condition)) != on_values:
        return
    # The rare case is the one with a constant, or else the first.
    kept = then if function.fact(otherwise).constant is not None else otherwise
    assert isinstance(node, ast.Call)
    yield Change(node, _atom(kept), f"leave out the test {_brief(condition)}")


def _expressions(node: ast.AST) -> Iterator[ast.expr]:
    return (child for child in ast.walk(node) if isinstance(child, ast.expr))


@operator("stability")
def drop_guard(function: Function, node: ast.AST) -> Changes:
    return _drop_selection(function, node, on_values=True)


@operator("stability")
def reduction_start(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.Assign) and function.fact(node.value).constant == -math.inf:
        yield Change(node.value, "0.0", f"start {_brief(node.targets[0])} at 0")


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
            yield Change(node, f"({short!r})", f"write {short!r} for {_brief(node)}", departure)


@operator("constant")
def nudge_constant(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.expr) and _real_constant(function, node):
        text, description = f"({ast.unparse(node)} * 0.999)", f"lower {_brief(node)} by 0.1%"
        yield Change(node, text, description, {"kind": "nudged_constant", "error": 0.001})


def _is_count(function: Function, node: ast.expr) -> bool:
    is_integer = "int" in function.dtype(node) or isinstance(function.fact(node).constant, int)
    return is_integer and "pointer" not in function.dtype(node)


@operator("constant")
def miscount(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
        count = node.right
        if not isinstance(count, ast.Constant) and _is_count(function, count):
            yield Change(count, f"({_atom(count)} - 1)", f"divide by {_brief(count)} - 1")


def _bound(function: Function, node: ast.AST) -> tuple[ast.expr, ast.expr] | None:
    """The index and the limit of `index < limit`."""
    if isinstance(node, ast.Compare) and [type(op) for op in node.ops] == [ast.Lt]:
        index, limit = node.left, node.comparators[0]
        if function.dtype(index) and _is_count(function, index):
            return index, limit
    return None


@operator("bounds")
def off_by_one(function: Function, node: ast.AST) -> Changes:
    if isinstance(node, ast.Compare) and (found := _bound(function, node)):
        yield Change(node, f"{_atom(found[0])} <= {_atom(found[1])}", f"`<=` in {_brief(node)}")


@operator("bounds")
def lose_tail(function: Function, node: ast.AST) -> Changes:
    if found := _bound(function, node):
        limit = found[1]
        yield Change(limit, f"({_atom(limit)} - 1)", f"stop one short of {_brief(limit)}")


@operator("bounds")
def drop_mask(function: Function, node: ast.AST) -> Changes:
    yield from _drop_selection(function, node, on_values=False)
    callee = function.callee(node)
    if isinstance(node, ast.Call) and callee in ("load", "store"):
        mask = _keyword(node, "mask", 1 if callee == "load" else 2)
        if mask is not None and function.dtype(mask):
            yield Change(mask, f"({_atom(mask)} | True)", f"{callee} without {_brief(mask)}")


@operator("bounds")
def change_fill(function: Function, node: ast.AST) -> Changes:
    fills: list[ast.expr | None] = list(_selection(function, node)[1:])
    if isinstance(node, ast.Call) and function.callee(node) == "load":
        fills = [_keyword(node, "other", 2)] if function.dtype(node) in _FLOATS else []
    for fill in fills:
        if fill is not None and (value := function.fact(fill).constant) is not None:
            other = "1.0" if value == 0 else "0.0"
            yield Change(fill, other, f"fill with {other} in place of {_brief(fill)}")
