"""Finds and builds the kernel that `FILE.py:NAME key=value ...` names."""

import ast
import contextlib
import inspect
import re
import runpy
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ascend_lang.cli.errors import UsageError, UserError, arguments_checked
from ascend_lang.errors import CompilerBug, KernelError, Location

if TYPE_CHECKING:
    from ascend_lang.runtime.kernel import Kernel


def split_target(target: str) -> tuple[Path, str | None]:
    """`FILE:NAME` or `FILE`. Either part may hold colons: `C:\\k.asc:ns::add<float>`."""
    if match := re.fullmatch(r"(.*\.(?:py|asc)):(.*)", target, re.IGNORECASE):
        return Path(match[1]), match[2] or None
    return Path(target), None


def parse_settings(words: Sequence[str]) -> dict[str, str]:
    settings = {}
    for word in words:
        key, equals, value = word.partition("=")
        if not equals or not key.isidentifier():
            raise UsageError(f"expected key=value, got {word!r}")
        if key in settings:
            raise UsageError(f"`{key}` is given twice")
        settings[key] = value
    return settings


def literal(text: str) -> Any:
    """A Python literal, or else the text itself."""
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(text, text))
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return text


def build_kernel(target: str, settings: dict[str, str]) -> tuple["Kernel", set[str]]:
    """The kernel, and the keys of `settings` that its factory took."""
    path, name = split_target(target)
    if path.suffix.lower() != ".py" or name is None:
        raise UsageError(f"expected FILE.py:NAME, got {target!r}")
    path.read_bytes()  # a missing file is reported before TVM is loaded

    from tvm import IRModule, tirx

    from ascend_lang.compiler import compile
    from ascend_lang.runtime.kernel import Kernel

    with _users_code(path):
        names = runpy.run_path(str(path.absolute()), run_name=f"{path.stem}_kernels")
    if name not in names:
        kernel_like = tirx.PrimFunc | Kernel
        found = [k for k, v in names.items() if inspect.isfunction(v) or isinstance(v, kernel_like)]
        raise UserError(f"{path} has no `{name}`; it has {', '.join(found) or 'no kernels'}")
    made, arguments = names[name], {}
    if callable(made) and not isinstance(made, Kernel | tirx.PrimFunc):
        arguments = _factory_arguments(made, name, settings)
        with _users_code(path):
            made = made(**arguments)
    if not isinstance(made, Kernel | tirx.PrimFunc | IRModule):
        raise UserError(f"`{name}` gives {type(made).__name__}, not a T.prim_func")
    with arguments_checked():
        return made if isinstance(made, Kernel) else compile(made), set(arguments)


def _factory_arguments(factory: Any, name: str, settings: dict[str, str]) -> dict[str, Any]:
    parameters = inspect.signature(factory).parameters.values()
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    missing = [key for key, p in named.items() if p.default is p.empty and key not in settings]
    if missing:
        raise UserError(f"`{name}` needs {' '.join(f'{key}=...' for key in missing)}")
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    return {key: literal(text) for key, text in settings.items() if key in named or takes_any}


@contextlib.contextmanager
def _users_code(path: Path) -> Iterator[None]:
    """Run it beside its own modules, with its prints kept out of our output."""
    folder = str(path.absolute().parent)
    sys.path.insert(0, folder)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (KernelError, CompilerBug):
        raise
    except SyntaxError as error:
        where = Location.at(error.filename or str(path), error.lineno or 1)
        raise UserError(f"SyntaxError: {error.msg}\n  {where}") from error
    except (Exception, SystemExit) as error:
        frames = [
            f for f in traceback.extract_tb(error.__traceback__) if f.filename.startswith(folder)
        ]
        lines = [f"\n  {Location.at(f.filename, f.lineno or 1)}" for f in frames[-1:]]
        raise UserError(f"{type(error).__name__}: {error}{''.join(lines)}") from error
    finally:
        sys.path.remove(folder)


def refuse_unknown(settings: dict[str, str], known: set[str], owner: str) -> None:
    if unknown := [key for key in settings if key not in known]:
        choices = f"; it takes {', '.join(sorted(known))}" if known else ""
        raise UserError(f"`{owner}` has no use for `{unknown[0]}`{choices}")
