"""The dialect's rules for assignments and other simple statements."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from tvm.script.parser.core import dispatch, doc

from ascend_lang.language.builder import mistake
from ascend_lang.language.debug import device_assert
from ascend_lang.language.dtypes import DType
from ascend_lang.language.loops import Loop
from ascend_lang.language.maths import cast
from ascend_lang.language.parameters import TensorType
from ascend_lang.language.parser.expressions import is_run_time
from ascend_lang.language.parser.kernel_parser import TOKEN, KernelParser
from ascend_lang.language.tile import Tile
from ascend_lang.language.value import Value

_IN_PLACE: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.iadd,
    "Sub": operator.isub,
    "Mult": operator.imul,
    "Div": operator.itruediv,
    "FloorDiv": operator.ifloordiv,
    "Mod": operator.imod,
    "Pow": operator.ipow,
    "LShift": operator.ilshift,
    "RShift": operator.irshift,
    "BitOr": operator.ior,
    "BitXor": operator.ixor,
    "BitAnd": operator.iand,
    "MatMult": operator.imatmul,
}


def assign(parser: KernelParser, target: doc.expr, value: Any, fresh: bool = False) -> None:
    """Assign to any target. A `fresh` name is bound anew even if it was a variable's."""
    if isinstance(target, doc.Name):
        (parser.names.bind if fresh else parser.names.assign)(target.id, value)
    elif isinstance(target, doc.Tuple | doc.List):
        for part, item in _unpacked(target.elts, value):
            assign(parser, part, item, fresh)
    elif isinstance(target, doc.Subscript):
        _container(parser, target)[parser.eval_expr(target.slice)] = value
    else:
        setattr(_container(parser, target), target.attr, value)


def _unpacked(targets: list[doc.expr], value: Any) -> list[tuple[doc.expr, Any]]:
    items = [value] if isinstance(value, Value) and not hasattr(value, "__iter__") else list(value)
    star = next((at for at, part in enumerate(targets) if isinstance(part, doc.Starred)), None)
    if star is not None and len(items) >= len(targets) - 1:
        end = star + len(items) - len(targets) + 1
        items[star:end] = [items[star:end]]
        targets = [part.value if at == star else part for at, part in enumerate(targets)]
    if len(items) != len(targets):
        raise mistake("bad-argument", f"{len(targets)} names are given {len(items)} values")
    return list(zip(targets, items, strict=True))


def _container(parser: KernelParser, target: doc.Subscript | doc.Attribute) -> Any:
    """The object that an assignment changes. A Python one changes once, while parsing."""
    container, root = parser.eval_expr(target.value), target.value
    while isinstance(root, doc.Subscript | doc.Attribute):
        root = root.value
    is_python = not isinstance(container, Tile | Value)
    if is_python and isinstance(root, doc.Name) and parser.names.predates_control_flow(root.id):
        message = f"`{root.id}` is a Python object, which a run-time loop or branch cannot change"
        raise mistake("rebinding", message, help="use T.alloc_var or T.alloc_local")
    return container


@dispatch.register(TOKEN, "Assign")
def visit_assign(parser: KernelParser, node: doc.Assign) -> None:
    value = parser.eval_expr(node.value)
    for target in node.targets:
        assign(parser, target, value)


@dispatch.register(TOKEN, "AnnAssign")
def visit_annotated_assign(parser: KernelParser, node: doc.AnnAssign) -> None:
    annotation = parser.eval_expr(node.annotation)
    if parser.declare_parameter and node.value is None and isinstance(node.target, doc.Name):
        parser.declare_parameter(node.target.id, annotation)
    elif isinstance(annotation, TensorType) and node.value is None:
        hint = "for the eager style, decorate the function with `@al.jit` alone"
        raise mistake("misplaced", "a T.prim_func declares tensors in its signature", help=hint)
    elif node.value is not None:
        value = parser.eval_expr(node.value)
        assign(parser, node.target, cast(value, annotation) if type(annotation) is DType else value)


@dispatch.register(TOKEN, "AugAssign")
def visit_augmented_assign(parser: KernelParser, node: doc.AugAssign) -> None:
    update, target = _IN_PLACE[type(node.op).__name__], node.target
    if isinstance(target, doc.Subscript):
        container, key = _container(parser, target), parser.eval_expr(target.slice)
        container[key] = update(container[key], parser.eval_expr(node.value))
    elif isinstance(target, doc.Name):
        assign(parser, target, update(parser.names.load(target.id), parser.eval_expr(node.value)))
    else:
        old = getattr(parser.eval_expr(target.value), target.attr)
        assign(parser, target, update(old, parser.eval_expr(node.value)))


@dispatch.register(TOKEN, "Expr")
def visit_expression(parser: KernelParser, node: doc.Expr) -> None:
    value = parser.eval_expr(node.value)
    if isinstance(value, Loop) or hasattr(type(value), "__enter__"):
        keyword = "for" if isinstance(value, Loop) else "with"
        raise mistake("misplaced", f"this does nothing on its own: it belongs after `{keyword}`")


@dispatch.register(TOKEN, "Assert")
def visit_assert(parser: KernelParser, node: doc.Assert) -> None:
    condition = parser.eval_expr(node.test)
    if is_run_time(condition) or "branch" in parser.enclosing:
        device_assert(condition, str(parser.eval_expr(node.msg)) if node.msg else "")
    elif not condition:
        reason = f": {parser.eval_expr(node.msg)}" if node.msg else ""
        raise mistake("assertion", f"assertion failed{reason}")


@dispatch.register(TOKEN, "Raise")
def visit_raise(parser: KernelParser, node: doc.Raise) -> None:
    if "branch" in parser.enclosing:
        hint = "use `assert` or T.device_assert"
        raise mistake("unsupported", "`raise` cannot wait for a run-time condition", help=hint)
    raise parser.eval_expr(node.exc) if node.exc else RuntimeError("no exception to raise again")


@dispatch.register(TOKEN, "Import")
@dispatch.register(TOKEN, "ImportFrom")
def visit_import(parser: KernelParser, node: doc.Import | doc.ImportFrom) -> None:
    imported: dict[str, Any] = {}
    exec(
        ast.unparse(doc.from_doc(node)), {"__package__": parser.names.load("__package__")}, imported
    )
    for name, value in imported.items():
        parser.names.bind(name, value)


@dispatch.register(TOKEN, "Pass")
def visit_pass(parser: KernelParser, node: doc.Pass) -> None:
    pass
