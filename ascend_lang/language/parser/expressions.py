"""Evaluates an expression as Python, after turning what a class cannot overload into calls."""

import ast
import builtins
import copy
from collections.abc import Callable
from types import CodeType
from typing import Any, Literal

from ascend_lang.language.base import text
from ascend_lang.language.base.builder import mistake
from ascend_lang.language.parser import containers, operators

# What an expression is for. Of a condition only the truth matters, and a message is only shown.
Role = Literal["value", "condition", "message"]

_OURS: dict[str, Callable[..., Any]] = {}  # the functions that rewritten expressions call


class NameResolver(dict[str, Any]):
    """The globals of an expression. Python asks it for each name, at the moment of use."""

    def __init__(self, load: Callable[[str], Any]) -> None:
        super().__init__(__builtins__=builtins)  # C code finds `__import__` there
        self._load = load

    def __missing__(self, name: str) -> Any:
        # No user can spell a name that starts with a dot.
        return _OURS[name] if name.startswith(".") else self._load(name)


def compile_expression(node: ast.expr, role: Role, filename: str) -> CodeType:
    rewriter = _OperatorRewriter(in_message=role == "message")
    body = rewriter.condition(node) if role == "condition" else rewriter.visit(node)
    tree = ast.Expression(ast.copy_location(body, node))
    return compile(ast.fix_missing_locations(tree), filename, "eval")


def _call(function: Callable[..., Any], *args: ast.expr) -> ast.Call:
    _OURS[name := f".{function.__name__}"] = function
    return ast.Call(ast.Name(name, ast.Load()), list(args), [])


def _thunk(body: ast.expr) -> ast.Lambda:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


def _step(op: ast.AST, right: ast.expr) -> ast.Tuple:
    return ast.Tuple([ast.Constant(type(op).__name__), _thunk(right)], ast.Load())


def _is_plain_select(call: ast.Call) -> bool:
    """Whether it looks like `T.if_then_else(c, a, b)`, with sides that call no macro or helper."""
    function = call.func
    if not isinstance(function, ast.Attribute) or function.attr not in ("if_then_else", "Select"):
        return False
    if call.keywords or len(call.args) != 3 or any(isinstance(a, ast.Starred) for a in call.args):
        return False
    module = ast.dump(function.value)
    callees = (n.func for side in call.args[1:] for n in ast.walk(side) if isinstance(n, ast.Call))
    return all(isinstance(f, ast.Attribute) and ast.dump(f.value) == module for f in callees)


class _OperatorRewriter(ast.NodeTransformer):
    """Gives a new tree that calls `operators`. Chains become flat calls, of any length."""

    def __init__(self, in_message: bool) -> None:
        self.in_message = in_message

    def generic_visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await):
            raise mistake("unsupported", "a kernel cannot contain `:=`, `yield` or `await`")
        twin = copy.copy(node)
        for name, value in ast.iter_fields(node):
            if isinstance(value, list):
                setattr(twin, name, list(value))
        return super().generic_visit(twin)

    def condition(self, node: ast.expr) -> Any:
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node.op, list(map(self.condition, node.values)), False)
        return self.visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._short_circuit(node.op, list(map(self.visit, node.values)), True)

    def _short_circuit(
        self, op: ast.boolop, operands: list[ast.expr], gives_operand: bool
    ) -> ast.expr:
        """`and` and `or` are associative, so a long chain is split in halves."""
        if len(operands) == 1:
            return operands[0]
        at = 1 if len(operands) <= operators.CHAIN_GROUP else len(operands) // 2
        left = self._short_circuit(op, operands[:at], gives_operand)
        right = self._short_circuit(op, operands[at:], gives_operand)
        flags = ast.Constant(isinstance(op, ast.And)), ast.Constant(gives_operand)
        return _call(operators.short_circuit, left, _thunk(right), *flags)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return _call(operators.negation, self.condition(node.operand))
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        steps: list[ast.expr] = []
        first: ast.expr = node
        while isinstance(first, ast.BinOp):
            steps.append(_step(first.op, self.visit(first.right)))
            first = first.left
        return _call(operators.fold, self.visit(first), *reversed(steps))

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        parts: list[ast.expr] = []
        last: ast.expr = node
        while isinstance(last, ast.IfExp):
            parts += [self.condition(last.test), self.visit(last.body)]
            last = last.orelse
        return _call(operators.choose, *map(_thunk, [*parts, self.visit(last)]))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        steps = map(_step, node.ops, map(self.visit, node.comparators))
        return _call(operators.compare, self.visit(node.left), *steps)

    def visit_Call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Attribute) and node.func.attr == "print":
            args = list(map(self._printed, node.args))
            named = [ast.keyword(each.arg, self._printed(each.value)) for each in node.keywords]
            return ast.copy_location(ast.Call(self.visit(node.func), args, named), node)
        call = self.generic_visit(node)
        if _is_plain_select(node):
            condition, *sides = call.args
            return _call(operators.call_select, call.func, condition, *map(_thunk, sides))
        return call

    def _printed(self, node: ast.expr) -> Any:
        """An argument of `T.print`, in which an f-string keeps its run-time fields."""
        if isinstance(node, ast.JoinedStr):
            return _call(text.Formatted, *map(self._printed, node.values))
        if isinstance(node, ast.FormattedValue):
            spec = self.visit(node.format_spec) if node.format_spec else ast.Constant("")
            return _call(text.field, self.visit(node.value), ast.Constant(node.conversion), spec)
        return self.visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        twin = self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            return twin
        label = ast.Constant(containers.label_of(node))
        return _call(containers.get_item, twin.value, twin.slice, label)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        twin = self.generic_visit(node)
        return _call(containers.value_of, twin) if isinstance(node.ctx, ast.Load) else twin

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        field = self.generic_visit(node)
        if not self.in_message:
            field.value = _call(operators.formattable, field.value)
        return field
