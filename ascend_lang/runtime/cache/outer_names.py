"""Finds the names that a function reads from outside itself, with their attributes."""

import __future__

import ast
import builtins
import collections
import dis
import functools
import re
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

from ascend_lang.errors import KernelError
from ascend_lang.language.parser.source import source_of

DottedName = tuple[str, ...]  # ("config", "SCALE") for `config.SCALE`

_GLOBAL_LOADS = ("_GLOBAL", "_GLOBALS", "_NAME")  # how the names of those opcodes end
_DOTTED_NAME = re.compile(r"""(?<![\w.'"])[^\W\d]\w*(?:\.\w+)*""")


class OuterNames(NamedTuple):
    paths: frozenset[DottedName]  # from globals, builtins and the closure; in inner functions too
    counters: frozenset[str]  # only added to, as in `built.append(n)` or `calls[0] += 1`
    is_complete: bool  # it reads nothing that `paths` cannot name


def outer_names(function: FunctionType) -> OuterNames:
    try:
        definition = source_of(function).definition
    except KernelError:  # a lambda, or generated code; neither can be a kernel
        definition = None
    return _outer_names(function.__code__, definition)


@functools.lru_cache(maxsize=1024)
def _outer_names(code: CodeType, definition: ast.AST | None) -> OuterNames:
    nodes = list(ast.walk(definition)) if definition else []
    loaded = set(_loaded(code, frozenset(code.co_freevars)))
    # Kernels evaluate annotations that Python does not: those in a body, and those kept as text.
    annotatable = (node for node in nodes if isinstance(node, ast.arg | ast.AnnAssign))
    annotations = [node.annotation for node in annotatable if node.annotation]
    own = {*code.co_varnames, *code.co_cellvars}
    annotated = {path for each in annotations for path in _paths_in(each) if path[0] not in own}
    # Text may also name a variable of an enclosing call, for which there is no closure.
    is_postponed = code.co_flags & __future__.annotations.compiler_flag
    has_text = is_postponed or any(isinstance(each, ast.Constant) for each in annotations)
    unplaced = {path[0] for path in annotated} - {path[0] for path in loaded} - set(vars(builtins))
    needs_frames = has_text and unplaced and "." in code.co_qualname
    uses = collections.Counter(node.id for node in nodes if isinstance(node, ast.Name))
    uses.update(path[0] for path in annotated)
    additions = collections.Counter(map(_added_to, nodes))
    counters = frozenset(name for name in uses if additions[name] == uses[name])
    return OuterNames(frozenset(loaded | annotated), counters, not needs_frames)


def _added_to(node: ast.AST) -> str | None:
    match node:
        case ast.AugAssign(ast.Name(name) | ast.Subscript(ast.Name(name))):
            return name
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append" | "add"))):
            return name
    return None


def _loaded(code: CodeType, closure: frozenset[str]) -> Iterator[DottedName]:
    path: DottedName = ()
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if path and operation in ("LOAD_ATTR", "LOAD_METHOD"):
            path += (name,)
        elif operation != "EXTENDED_ARG":
            if path:
                yield path
            is_free = "DEREF" in operation and name in closure
            is_outer = is_free or operation.endswith(_GLOBAL_LOADS)
            path = (name,) if operation.startswith("LOAD_") and is_outer else ()
            if operation == "IMPORT_NAME":
                yield ("__import__",)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _loaded(inner, closure.intersection(inner.co_freevars))


def _paths_in(node: ast.expr) -> list[DottedName]:
    text = str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)
    return [tuple(name.split(".")) for name in _DOTTED_NAME.findall(text)]
