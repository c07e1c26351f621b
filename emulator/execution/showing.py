"""`ASCEND_LANG_SHOW`: values for people to look at, as exact text or as arrays."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ascend_lang.emulator.ir import ctype, tree
from ascend_lang.emulator.scalars import UndefinedScalar, raw_value
from ascend_lang.emulator.values import Array, Mask, RegTensor, Taint
from ascend_lang.hardware.dtypes import U32

# It takes the number that the text gives, and a masked array of each value over lanes or threads.
Observer: TypeAlias = Callable[[int, Sequence[Any]], None]

_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)
_CONVERSION = re.compile(r"%(%|([-+ #0]*)(\d*)[.\d]*\w)")


@contextlib.contextmanager
def observing(observer: Observer | None) -> Iterator[None]:
    """Launches inside this hand their numbered values to `observer`, once they end or fault."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


class Request(NamedTuple):
    """A statement with its operands, which have not been looked at yet."""

    node: tree.Show
    operands: Sequence[Any]


class Rows(NamedTuple):
    """What one run of a statement shows: a row for each active lane or thread."""

    what: str | int
    columns: Sequence[Any]
    length: int

    def text(self) -> str:
        """As its format says. If it has a number instead, the observer gets it."""
        if isinstance(self.what, str):
            return "".join(_filled(self.what, self.columns, row) for row in range(self.length))
        if self.length and (observer := _observer.get()):
            observer(self.what, self.columns)
        return ""


def _filled(layout: str, columns: Sequence[Any], row: int) -> str:
    values = (column[row] for column in columns)

    def converted(match: re.Match[str]) -> str:
        if match[1] == "%":
            return "%"
        value, width = next(values), f"%{'-' * ('-' in match[2])}{match[3]}s"
        if value is np.ma.masked:
            return width % "undefined"
        return width % value if match[0].endswith("r") else match[0] % value.item()

    return _CONVERSION.sub(converted, layout)


def column(data: Array, taint: Taint) -> Any:
    return np.ma.MaskedArray(data, False if taint is None else taint != 0, copy=True)


def rows_of(request: Request) -> Rows:
    """For one core."""
    node, operands = request
    if node.parts:
        return _lanes(node, operands)
    types = [ctype.element_of(value.type) for value in node.operands]
    columns = [
        column(np.array([raw_value(x)], dtype), np.array([isinstance(x, UndefinedScalar)]))
        for x, dtype in zip(operands, [each.numpy for each in types if each], strict=True)
    ]
    return Rows(node.what, columns, 1)


def _lanes(node: tree.Show, operands: Sequence[Any]) -> Rows:
    """With several parts to a value, the first has lanes 0, `parts`, `2 * parts`, and so on."""
    parts = node.parts
    masks: Sequence[Mask] = operands[:parts]
    active = np.stack([mask.active(U32.lanes).ravel() for mask in masks], axis=1)

    def woven(registers: Sequence[RegTensor]) -> tuple[Array, Array]:
        taints = (each.taint_of(U32.lanes) for each in registers)
        undefined = [np.zeros(U32.lanes, np.uint8) if t is None else t.ravel() for t in taints]
        words = [each.lanes(U32.numpy).ravel() for each in registers]
        return np.stack(words, axis=1)[active], np.stack(undefined, axis=1)[active]

    columns, at = [], parts
    while at < len(operands):
        register = node.operands[at].type
        assert isinstance(register, ctype.Register)
        data, taint = woven(operands[at : at + parts])
        if register.element.is_wide:  # the registers of its high words follow
            at += parts
            high, more = woven(operands[at : at + parts])
            data, taint = high.astype(np.uint64) << np.uint64(U32.bits) | data, taint | more
        columns.append(column(data.view(register.element.numpy), taint))
        at += parts
    return Rows(node.what, columns, int(active.sum()))
