"""The source of a kernel or macro, and the names that it can see."""

import ast
import functools
import inspect
import linecache
import tokenize
from types import CodeType, FrameType, FunctionType
from typing import Any

from tvm.script.parser.core import doc
from tvm.script.parser.core.diagnostics import Source

from ascend_lang.errors import KernelError, Location
from ascend_lang.language.builder import mistake


class FunctionSource(Source):
    """Unlike TVM's, this does not dedent by cutting lines, which breaks outdented comments."""

    def __init__(self, code: CodeType) -> None:
        self.source_name, first = code.co_filename, code.co_firstlineno
        # Not `inspect.getsourcelines`, which searches every module for a notebook's cell.
        if not (lines := inspect.getblock(linecache.getlines(self.source_name)[first - 1 :])):
            raise OSError("it is in no file")
        self.start_line, self.start_column = 1, 0  # the tree's positions are the file's
        self.source = self.full_source = "".join(lines)
        opener = "if 1:\n" if self.source[0].isspace() else ""
        tree = ast.increment_lineno(ast.parse(opener + self.source), first - 1 - bool(opener))
        definition = next(node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef))
        if definition.name != code.co_name:
            raise OSError("the file has changed since it was imported")
        for node in ast.walk(definition):
            if isinstance(node, ast.stmt) and not hasattr(doc, type(node).__name__):
                message = f"a kernel cannot contain a `{type(node).__name__.lower()}` statement"
                where = [Location.at(self.source_name, node.lineno)]
                raise KernelError("unsupported", message, locations=where)
        self.definition = doc.to_doc(definition)
        positional = self.definition.args.posonlyargs + self.definition.args.args
        for ours, pythons in zip(
            positional, [*definition.args.posonlyargs, *definition.args.args], strict=True
        ):
            ours.lineno = pythons.lineno  # TVM drops the position of a parameter
        self.compiled: dict[int, CodeType] = {}  # expressions, by the identity of their node

    def as_ast(self) -> doc.AST:
        return self.definition


@functools.lru_cache(maxsize=256)
def _cached_source(code: CodeType, filename: str) -> FunctionSource:
    linecache.checkcache(filename)
    return FunctionSource(code)


def source_of(function: Any) -> FunctionSource:
    if not isinstance(function, FunctionType) or function.__name__ == "<lambda>":
        raise mistake("bad-argument", f"expected a function made with `def`, got {function!r}")
    filename = function.__code__.co_filename
    linecache.lazycache(filename, function.__globals__)  # for a module in a zip file
    try:
        return _cached_source(function.__code__, filename)
    except (OSError, SyntaxError, StopIteration, tokenize.TokenError) as error:
        message = f"cannot read the source of `{function.__name__}`: {error}"
        hint = "define kernels in a file or a notebook cell, not with `exec` or `python -c`"
        raise mistake("no-source", message, help=hint) from None


def visible_names(function: Any) -> dict[str, Any]:
    """Its globals and its closure, as they are now."""
    names = dict(function.__globals__)
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            names[name] = cell.cell_contents
        except ValueError:  # not assigned yet
            names.pop(name, None)
    return names


def annotation_names(function: Any, frame: FrameType | None) -> dict[str, Any]:
    """What postponed annotations can see. Names that only they use are in no closure."""
    enclosing, names = function.__qualname__.split(".")[:-1], dict[str, Any]()
    while frame is not None:
        if frame.f_code.co_name in enclosing:
            names = {**frame.f_locals, **names}
        frame = frame.f_back
    return {**visible_names(function), **names}
