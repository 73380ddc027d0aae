"""A `@triton.jit` function as it stands in its file, with what compiling it revealed."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

# A node's class, and its first and last line and column in the file.
Place = tuple[str, int, int, int, int]


@dataclass(frozen=True)
class Fact:
    """What a node evaluated to. A statement has a fact if it was compiled at all."""

    dtype: str | None = None  # Triton spells a tensor's type as fp32, int32 or pointer<bf16>.
    constant: float | None = None
    function: str | None = None
    setting: str | None = None  # It is the `repr` of a constant that is a text, a flag or None.
    element: str | None = None  # A pointer or a descriptor leads to elements of this type.
    shape: tuple[int, ...] = ()


def place_of(node: Any, lines: int = 0, columns: int = 0) -> Place:
    return (
        type(node).__name__,
        node.lineno + lines,
        node.col_offset + columns,
        node.end_lineno + lines,
        node.end_col_offset + columns,
    )


class Function:
    def __init__(self, file: str, text: str, line: int, facts: Mapping[Place, Fact]) -> None:
        """`line` is that of the `def`."""
        self.file = file
        self._bytes = text.encode()
        self._starts = [0, *accumulate(map(len, self._bytes.splitlines(keepends=True)))]
        self._facts = facts
        self.tree = next(
            node
            for node in ast.walk(ast.parse(self._bytes))
            if isinstance(node, ast.FunctionDef) and node.lineno == line
        )
        self._parents = {
            child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)
        }

    def reached(self) -> list[ast.expr | ast.stmt]:
        """The nodes that were compiled, in source order."""
        nodes = [
            node
            for statement in self.tree.body
            for node in ast.walk(statement)
            if isinstance(node, ast.expr | ast.stmt) and place_of(node) in self._facts
        ]
        return sorted(nodes, key=self.span)

    def fact(self, node: ast.AST) -> Fact:
        return self._facts.get(place_of(node), Fact())

    def dtype(self, node: ast.AST) -> str:
        return self.fact(node).dtype or ""

    def setting(self, node: ast.AST) -> str:
        """What an option such as `bitcast=` is set to, also through a `constexpr`."""
        return self.fact(node).setting or ast.unparse(node)

    def callee(self, node: ast.AST) -> str:
        """The name of what a call calls, whatever it was imported as."""
        if not isinstance(node, ast.Call):
            return ""
        if isinstance(node.func, ast.Attribute) and self.dtype(node.func.value):
            return node.func.attr  # Triton gives a tensor's methods no names of their own.
        return self.fact(node.func).function or getattr(node.func, "attr", "")

    def operands(self, call: ast.Call) -> list[ast.expr]:
        """A call's positional arguments, starting with the tensor whose method it is."""
        if isinstance(call.func, ast.Attribute) and self.dtype(call.func.value):
            return [call.func.value, *call.args]
        return call.args

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self._parents:
            node = self._parents[node]
            yield node

    def span(self, node: Any) -> tuple[int, int]:
        """The node's first and last offsets, in bytes of the file."""
        return (
            self._starts[node.lineno - 1] + node.col_offset,
            self._starts[node.end_lineno - 1] + node.end_col_offset,
        )

    def text(self, node: ast.AST) -> str:
        begin, end = self.span(node)
        return self._bytes[begin:end].decode()
