"""Evaluates annotations that are postponed or quoted, in the scope where they were written.

Python keeps no closure for a name that only such an annotation uses. Its value can be had only
while the function that it belongs to is still running.
"""

import ast
import functools
import inspect
import linecache
from collections.abc import Mapping
from types import CodeType
from typing import Any

from ascend_lang.language.base.builder import mistake
from ascend_lang.language.parser.expressions import NameResolver
from ascend_lang.language.parser.source import mangle_private_names, outer_value


def annotation_of(function: Any, parameter: str, earlier: Mapping[str, Any]) -> Any:
    """A parameter's annotation. One given as text can also name the `earlier` parameters."""
    annotation = function.__annotations__.get(parameter)
    if type(annotation) is not str:
        return annotation
    tree = ast.parse(annotation.strip(), mode="eval")
    mangle_private_names(tree, function.__code__)
    scope = NameResolver(lambda n: earlier[n] if n in earlier else _look_up(function, n))
    return eval(compile(tree, "<annotation>", "eval"), scope)


def _look_up(function: Any, name: str) -> Any:
    code = function.__code__
    for depth, scope in enumerate(_enclosing_scopes(code)):
        is_class = not scope.co_flags & inspect.CO_OPTIMIZED
        if is_class and depth:  # only the functions directly in a class see its names
            continue
        if not is_class and name in code.co_freevars:
            break
        values = _running_locals(scope)
        if values is not None and name in values:
            return values[name]
        owned = scope.co_names if is_class and values is None else ()
        if name in (*owned, *scope.co_varnames, *scope.co_cellvars):
            message = f"the annotation needs `{name}` of `{scope.co_name}`, which Python has lost"
            hint = "use it in the kernel's body too, or drop `from __future__ import annotations`"
            raise mistake("unknown-name", message, help=hint)
    return outer_value(function, name)


def _place(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_name, code.co_firstlineno


def _running_locals(scope: CodeType) -> Mapping[str, Any] | None:
    frame = inspect.currentframe()
    while frame is not None and _place(frame.f_code) != _place(scope):
        frame = frame.f_back
    return None if frame is None else frame.f_locals


def _enclosing_scopes(code: CodeType) -> list[CodeType]:
    """The functions and classes around `code`, innermost first."""
    if "." not in code.co_qualname:
        return []
    text = "".join(linecache.getlines(code.co_filename))
    scopes = _scopes_by_place(text, code.co_filename).get(_place(code))
    if scopes is None:
        message = f"the file of `{code.co_name}` has changed since it was imported"
        raise mistake("no-source", message)
    return scopes


@functools.lru_cache(maxsize=16)
def _scopes_by_place(text: str, filename: str) -> dict[tuple[str, str, int], list[CodeType]]:
    found = {}

    def visit(code: CodeType, around: list[CodeType]) -> None:
        for inner in code.co_consts:
            if isinstance(inner, CodeType):
                found[_place(inner)] = around
                visit(inner, [inner, *around])

    visit(compile(text, filename, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True), [])
    return found
