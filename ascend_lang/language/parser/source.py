"""The source of a kernel or macro, and the names that it can see."""

import ast
import functools
import inspect
import linecache
import tokenize
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

from tvm.script.parser.core.diagnostics import Source

from ascend_lang.errors import KernelError, PythonLine
from ascend_lang.language.base.builder import mistake


class FunctionSource(Source):
    """A function's syntax tree, in the form that TVM's parser takes.

    TVM's own `Source` dedents by cutting lines, which breaks outdented comments. It also copies
    the tree by recursion, which a long sum overflows.
    """

    def __init__(self, code: CodeType) -> None:
        self.source_name, first = code.co_filename, code.co_firstlineno
        # Not `inspect.getsourcelines`, which searches every module for a notebook's cell.
        if not (lines := inspect.getblock(linecache.getlines(self.source_name)[first - 1 :])):
            raise OSError("it is in no file")
        self.start_line, self.start_column = 1, 0  # the tree's positions are the file's
        self.source = self.full_source = "".join(lines)
        opener = "if 1:\n" if self.source[0].isspace() else ""
        tree = ast.increment_lineno(ast.parse(opener + self.source), first - 1 - bool(opener))
        self.definition = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        if self.definition.name != code.co_name:
            raise OSError("the file has changed since it was imported")
        mangle_private_names(self.definition, code)
        self.compiled: dict[tuple[ast.expr, str], CodeType] = {}  # expressions, with their role

    def as_ast(self) -> ast.AST:
        return self.definition


def mangle_private_names(tree: ast.AST, code: CodeType) -> None:
    """Spell `__x` as `_Class__x` if `code` is anywhere inside a class, as Python does."""
    path = code.co_qualname.split(".")
    classes = [a for a, b in pairwise(path) if "<locals>" not in (a, b)]
    if not classes or not (owner := classes[-1].lstrip("_")):
        return
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.arg: "arg", ast.alias: "asname"}
    for node in ast.walk(tree):
        name = getattr(node, fields.get(type(node), ""), None)
        if name and name.startswith("__") and not name.endswith("__"):
            setattr(node, fields[type(node)], f"_{owner}{name}")


@functools.lru_cache(maxsize=256)
def _cached_source(code: CodeType, filename: str, qualified_name: str) -> FunctionSource:
    """Code objects compare equal whatever their file and class, so those are in the key too."""
    linecache.checkcache(filename)
    return FunctionSource(code)


def source_of(function: Any) -> FunctionSource:
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        raise mistake("bad-argument", f"expected a function made with `def`, got {function!r}")
    code = function.__code__
    linecache.lazycache(code.co_filename, function.__globals__)  # for a module in a zip file
    try:
        return _cached_source(code, code.co_filename, code.co_qualname)
    except (OSError, SyntaxError, StopIteration, tokenize.TokenError) as error:
        message = f"cannot read the source of `{function.__name__}`: {error}"
        hint = (
            "define kernels in a file or a notebook cell, not under `exec`, `python -c` or `%%time`"
        )
        raise mistake("no-source", message, help=hint) from None
    except (RecursionError, MemoryError):
        message = f"`{function.__name__}` is nested too deeply for Python's own parser"
        where = [PythonLine.at(code.co_filename, code.co_firstlineno)]
        raise KernelError("too-large", message, locations=where, help="split it up") from None


def outer_value(function: Any, name: str) -> Any:
    """What `name` is worth now in the function's closure or globals. KeyError if nothing."""
    code = function.__code__
    if name not in code.co_freevars:
        return function.__globals__[name]
    try:
        return function.__closure__[code.co_freevars.index(name)].cell_contents
    except ValueError:  # not assigned yet
        raise KeyError(name) from None
