"""Evaluates expressions as Python, with `and`, `or`, `not` and `if` on run-time values too."""

import ast
import builtins
import operator
from collections.abc import Callable
from types import CodeType
from typing import Any

from tvm.script.parser.core import doc

from ascend_lang.language import maths
from ascend_lang.language.builder import mistake
from ascend_lang.language.parser.names import Names
from ascend_lang.language.parser.source import FunctionSource
from ascend_lang.language.value import Value, unevaluated

Thunk = Callable[[], Any]

_COMPARISONS = {"Eq": "eq", "NotEq": "ne", "Lt": "lt", "LtE": "le", "Gt": "gt", "GtE": "ge"}


def evaluate(node: doc.expr, source: FunctionSource, names: Names) -> Any:
    if id(node) not in source.compiled:
        source.compiled[id(node)] = _compile(doc.from_doc(node), source.source_name)
    return eval(source.compiled[id(node)], {**_HELPERS, "__load": names.load})


def is_run_time(value: Any) -> bool:
    return isinstance(value, Value) and value.known is None


def _compile(node: ast.expr, filename: str) -> CodeType:
    tree = ast.Expression(_Rewriter(_local_names(node)).visit(node))
    return compile(ast.fix_missing_locations(tree), filename, "eval")


def _local_names(node: ast.expr) -> frozenset[str]:
    """The names that lambdas and comprehensions inside `node` bind."""
    found = set()
    for inner in ast.walk(node):
        if isinstance(inner, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await):
            raise mistake("unsupported", "a kernel cannot contain `:=`, `yield` or `await`")
        if isinstance(inner, ast.arg):
            found.add(inner.arg)
        elif isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
            found.add(inner.id)
    return frozenset(found)


def _call(helper: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Name(helper, ast.Load()), list(args), [])


def _thunk(body: ast.expr) -> ast.Lambda:
    return ast.Lambda(ast.arguments([], [], None, [], [], None, []), body)


class _Rewriter(ast.NodeTransformer):
    """Turns names, and the operators that Python does not let a class overload, into calls."""

    def __init__(self, local_names: frozenset[str]) -> None:
        self.local_names = local_names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):
            return node
        outer = _call("__load", ast.Constant(node.id))
        return (
            _call("__name", _thunk(node), _thunk(outer)) if node.id in self.local_names else outer
        )

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        operands = [_thunk(self.visit(value)) for value in node.values]
        return _call("__junction", ast.Constant(isinstance(node.op, ast.And)), *operands)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return _call("__not", self.visit(node.operand))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        sides = [_thunk(self.visit(side)) for side in (node.body, node.orelse)]
        return _call("__choose", self.visit(node.test), *sides)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        kinds = [type(op).__name__ for op in node.ops]
        if kinds in (["In"], ["NotIn"]):
            member = _call("__member", node.left, node.comparators[0])
            return member if kinds == ["In"] else _call("__not", member)
        if len(kinds) == 1 or not set(kinds) <= set(_COMPARISONS):
            return node
        tests = ast.Constant(" ".join(_COMPARISONS[kind] for kind in kinds))
        return _call("__chain", tests, node.left, *node.comparators)


def _inner_or_outer(inner: Thunk, outer: Thunk) -> Any:
    """A name that a lambda or comprehension binds somewhere in this expression, maybe not here."""
    try:
        return inner()
    except NameError:
        return outer()


def _junction(is_and: bool, first: Thunk, *others: Thunk) -> Any:
    left = first()
    if not others:
        return left
    if not is_run_time(left):
        return _junction(is_and, *others) if bool(left) == is_and else left
    with unevaluated("an operand of `and` or `or`"):
        right = _junction(is_and, *others)
    return (maths.logical_and if is_and else maths.logical_or)(left, right)


def _choose(condition: Any, then_value: Thunk, else_value: Thunk) -> Any:
    if not is_run_time(condition):
        return then_value() if condition else else_value()
    with unevaluated("a side of this conditional expression"):
        return maths.if_then_else(condition, then_value(), else_value())


def _chain(tests: str, *values: Any) -> Any:
    links = zip(tests.split(), values, values[1:], strict=False)
    return maths.logical_and(*(getattr(operator, test)(a, b) for test, a, b in links))


def _member(item: Any, container: Any) -> Any:
    if not is_run_time(item) or not isinstance(container, tuple | list | set | frozenset | range):
        return item in container
    return maths.logical_or(False, *(item == member for member in container))


def _overloaded(builtin: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    def apply(*args: Any, **options: Any) -> Any:
        if len(args) == 1:
            args = (list(args[0]),)
        values = args[0] if len(args) == 1 else args
        if options or len(values) < 2 or not any(map(is_run_time, values)):
            return builtin(*args, **options)
        return ours(*values)

    return apply


BUILTINS = {
    **vars(builtins),
    "min": _overloaded(min, maths.minimum),
    "max": _overloaded(max, maths.maximum),
}
_HELPERS = {
    "__builtins__": {},
    "__name": _inner_or_outer,
    "__junction": _junction,
    "__not": maths.logical_not,
    "__choose": _choose,
    "__chain": _chain,
    "__member": _member,
}
