"""The dialect's rules for assignments and other simple statements."""

import ast
import itertools
import operator
from collections.abc import Sized
from typing import Any

from tvm.script.parser.core import dispatch

from ascend_lang.language.base.builder import mistake
from ascend_lang.language.base.value import DType, Value, cast, is_run_time
from ascend_lang.language.debug import device_assert
from ascend_lang.language.loops import LoopNest
from ascend_lang.language.parameters import TensorType
from ascend_lang.language.parser.kernel_parser import TOKEN, KernelParser
from ascend_lang.language.parser.operators import ARITHMETIC


def assign(parser: KernelParser, target: ast.expr, value: Any, fresh: bool = False) -> None:
    """Assign to any target. A `fresh` name is bound anew even if it was a variable's."""
    if isinstance(target, ast.Name):
        (parser.names.bind if fresh else parser.names.assign)(target.id, value)
    elif isinstance(target, ast.Tuple | ast.List):
        for part, item in _unpacked(target.elts, value):
            assign(parser, part, item, fresh)
    elif isinstance(target, ast.Subscript):
        parser.eval_expr(target.value)[parser.eval_expr(target.slice)] = value
    else:
        assert isinstance(target, ast.Attribute)
        setattr(parser.eval_expr(target.value), target.attr, value)


def _unpacked(targets: list[ast.expr], value: Any) -> list[tuple[ast.expr, Any]]:
    star = next((at for at, part in enumerate(targets) if isinstance(part, ast.Starred)), None)
    source = [value] if isinstance(value, Value) and not hasattr(value, "__iter__") else value
    is_lazy = star is None and not isinstance(source, Sized)  # so it may be endless
    items = list(itertools.islice(source, len(targets) + 1 if is_lazy else None))
    if star is not None and len(items) >= len(targets) - 1:
        end = star + len(items) - len(targets) + 1
        items[star:end] = [items[star:end]]
        targets = [part.value if isinstance(part, ast.Starred) else part for part in targets]
    if len(items) != len(targets):
        raise mistake("bad-argument", f"{len(targets)} names are given {len(items)} values")
    return list(zip(targets, items, strict=True))


@dispatch.register(TOKEN, "Assign")
def visit_assign(parser: KernelParser, node: ast.Assign) -> None:
    value = parser.eval_expr(node.value)
    for target in node.targets:
        assign(parser, target, value)


@dispatch.register(TOKEN, "AnnAssign")
def visit_annotated_assign(parser: KernelParser, node: ast.AnnAssign) -> None:
    annotation = parser.eval_expr(node.annotation)
    if parser.declare_parameter and node.value is None and isinstance(node.target, ast.Name):
        parser.declare_parameter(node.target.id, annotation)
    elif isinstance(annotation, TensorType) and node.value is None:
        hint = "for the eager style, decorate the function with `@al.jit` alone"
        raise mistake("misplaced", "a T.prim_func declares tensors in its signature", help=hint)
    elif node.value is not None:
        value = parser.eval_expr(node.value)
        assign(parser, node.target, cast(value, annotation) if type(annotation) is DType else value)


@dispatch.register(TOKEN, "AugAssign")
def visit_augmented_assign(parser: KernelParser, node: ast.AugAssign) -> None:
    update, target = getattr(operator, f"i{ARITHMETIC[type(node.op).__name__]}"), node.target
    if isinstance(target, ast.Subscript):
        container, key = parser.eval_expr(target.value), parser.eval_expr(target.slice)
        container[key] = update(container[key], parser.eval_expr(node.value))
    elif isinstance(target, ast.Name):
        assign(parser, target, update(parser.names.load(target.id), parser.eval_expr(node.value)))
    else:
        owner, name = parser.eval_expr(target.value), target.attr
        setattr(owner, name, update(getattr(owner, name), parser.eval_expr(node.value)))


@dispatch.register(TOKEN, "Expr")
def visit_expression(parser: KernelParser, node: ast.Expr) -> None:
    value = parser.eval_expr(node.value)
    if isinstance(value, LoopNest) or hasattr(type(value), "__enter__"):
        keyword = "for" if isinstance(value, LoopNest) else "with"
        raise mistake("misplaced", f"this does nothing on its own: it belongs after `{keyword}`")


@dispatch.register(TOKEN, "Assert")
def visit_assert(parser: KernelParser, node: ast.Assert) -> None:
    condition = parser.eval_expr(node.test, "condition")
    if is_run_time(condition) or "branch" in parser.enclosing:
        device_assert(condition, str(parser.eval_expr(node.msg, "message")) if node.msg else "")
    elif not condition:
        reason = f": {parser.eval_expr(node.msg, 'message')}" if node.msg else ""
        raise mistake("assertion", f"assertion failed{reason}")


@dispatch.register(TOKEN, "Raise")
def visit_raise(parser: KernelParser, node: ast.Raise) -> None:
    if "branch" in parser.enclosing:
        hint = "use `assert` or T.device_assert"
        raise mistake("unsupported", "`raise` cannot wait for a run-time condition", help=hint)
    if node.exc is None:
        raise RuntimeError("no exception to raise again")
    raise parser.eval_expr(node.exc, "message")


def visit_import(parser: KernelParser, node: ast.Import | ast.ImportFrom) -> None:
    imported: dict[str, Any] = {}
    package = parser.names.function.__globals__.get("__package__")
    exec(ast.unparse(node), {"__package__": package}, imported)
    for name, value in imported.items():
        parser.names.bind(name, value, is_imported=True)


# These decorators return nothing, so they cannot be stacked.
dispatch.register(TOKEN, "Import")(visit_import)
dispatch.register(TOKEN, "ImportFrom")(visit_import)


@dispatch.register(TOKEN, "Pass")
def visit_pass(parser: KernelParser, node: ast.Pass) -> None:
    pass
