"""Finds the names that a function reads from outside itself, with their attributes."""

import ast
import collections
import dis
import functools
import re
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

from ascend_lang.errors import KernelError
from ascend_lang.language.parser.source import source_of

Path = tuple[str, ...]  # ("config", "SCALE") for `config.SCALE`

_GLOBAL_LOADS = ("_GLOBAL", "_GLOBALS", "_NAME")
_DOTTED_NAME = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.\w+)*")


class OuterNames(NamedTuple):
    paths: frozenset[Path]  # from globals, builtins and the closure; in inner functions too
    tallies: frozenset[str]  # only added to, as in `built.append(n)` or `calls[0] += 1`


def outer_names(function: FunctionType) -> OuterNames:
    try:
        definition = source_of(function).definition
    except KernelError:  # a lambda, or generated code; neither can be a kernel
        definition = None
    return _outer_names(function.__code__, definition)


@functools.lru_cache(maxsize=1024)
def _outer_names(code: CodeType, definition: ast.AST | None) -> OuterNames:
    nodes = list(ast.walk(definition)) if definition else []
    own = {*code.co_varnames, *code.co_cellvars}
    annotated = {path for path in _in_annotations(nodes) if path[0] not in own}
    paths = frozenset({*_loaded(code, frozenset(code.co_freevars)), *annotated})
    uses = collections.Counter(node.id for node in nodes if isinstance(node, ast.Name))
    uses.update(path[0] for path in annotated)
    additions = collections.Counter(map(_added_to, nodes))
    return OuterNames(paths, frozenset(name for name in uses if additions[name] == uses[name]))


def _added_to(node: ast.AST) -> str | None:
    match node:
        case ast.AugAssign(ast.Name(name) | ast.Subscript(ast.Name(name))) | ast.Expr(
            ast.Call(ast.Attribute(ast.Name(name), "append" | "add"))
        ):
            return name
    return None


def _loaded(code: CodeType, closure: frozenset[str]) -> Iterator[Path]:
    path: Path = ()
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if path and operation in ("LOAD_ATTR", "LOAD_METHOD"):
            path += (name,)
        elif operation != "EXTENDED_ARG":
            if path:
                yield path
            is_global = operation.startswith("LOAD_") and operation.endswith(_GLOBAL_LOADS)
            is_free = operation.startswith("LOAD_") and "DEREF" in operation and name in closure
            path = (name,) if is_global or is_free else ()
            if operation == "IMPORT_NAME":
                yield ("__import__",)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _loaded(inner, closure.intersection(inner.co_freevars))


def _in_annotations(nodes: list[ast.AST]) -> Iterator[Path]:
    """Kernels evaluate annotations that Python does not: postponed ones, and those in a body."""
    for node in nodes:
        if isinstance(node, ast.arg | ast.AnnAssign) and node.annotation is not None:
            for name in _DOTTED_NAME.findall(ast.unparse(node.annotation)):
                yield tuple(name.split("."))
