"""From TIR spans to the user's lines, and errors that point at them."""

from collections.abc import Sequence
from typing import Any

from tvm import ir

from ascend_lang.errors import KernelError, PythonLine

# TVM's Python classes miss this relation, so its own constructors would refuse a macro's spans.
ir.Span.register(ir.SequentialSpan)


def locations(where: Any) -> list[PythonLine]:
    """The lines behind a node or a span: the kernel's first, then each macro's."""
    span = where if where is None or isinstance(where, ir.Span) else where.span
    if span is None:
        return []
    spans = span.spans if isinstance(span, ir.SequentialSpan) else [span]
    return list(dict.fromkeys(PythonLine.at(str(s.source_name.name), s.line) for s in spans))


def error_at(
    where: Any, code: str, message: str, *, help: str | None = None, details: Sequence[str] = ()
) -> KernelError:
    """A `KernelError` on the line of a node or a span. Statements always have one."""
    return KernelError(code, message, locations=locations(where), details=details, help=help)
