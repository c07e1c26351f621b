"""Reducers: accumulators that parallel loops add to, and that are read once at the end."""

import math
import operator
from dataclasses import dataclass
from typing import Any

from ascend_lang.language import maths
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.tile import Tile, as_tile
from ascend_lang.language.base.value import cast, describe, scalar_dtype
from ascend_lang.language.copy_op import copy, fill
from ascend_lang.language.memory import allocate
from ascend_lang.tir_passes.ir.buffers import FRAGMENT, UB
from ascend_lang.tir_passes.ir.regions import SIMT

__all__ = ["alloc_reducer", "finalize_reducer", "reducer_init", "reducer_update"]

_COMBINE = {
    "sum": operator.add,
    "max": maths.max,
    "min": maths.min,
    "bitand": operator.and_,
    "bitor": operator.or_,
    "bitxor": operator.xor,
}


@dataclass(frozen=True, eq=False)
class Reducer(Tile):
    op: str = "sum"


def alloc_reducer(shape: Any, dtype: Any, op: str = "sum", replication: Any = None) -> Reducer:
    """A tile that the iterations of a `T.Parallel` may all update, with `T.reducer_update`."""
    if op not in _COMBINE:
        raise mistake("bad-argument", f"a reducer's op is one of {', '.join(_COMBINE)}, not {op!r}")
    if op.startswith("bit") and scalar_dtype(dtype).element.is_float:
        raise mistake("type-mismatch", f"a {op} reducer needs integers or bools, not {dtype}")
    tile = allocate(shape, scalar_dtype(dtype), FRAGMENT if current().region == SIMT else UB)
    return Reducer(tile.buffer, tile.axes, tile.owner, op=op)


def reducer_init(reducer: Any, value: Any = None) -> None:
    """Start from `value`, or from the identity of the reducer's operation."""
    tile = _reducer(reducer)
    element = tile.dtype.element
    low, high = (-math.inf, math.inf) if element.is_float else (element.lowest, element.highest)
    identity = {"max": low, "min": high, "bitand": -1 if low else high}.get(tile.op, 0)
    fill(tile, identity if value is None else value)


def reducer_update(element: Any, value: Any) -> None:
    """Combine `value` into one element of a reducer."""
    place = _reducer(element)
    if place.shape:
        raise mistake("shape-mismatch", f"T.reducer_update takes one element, not `{place}`")
    place.store(_COMBINE[place.op](place.load(), cast(value, place.dtype)))


def finalize_reducer(reducer: Any, dst: Any = None) -> None:
    """Copy the results to `dst`. Without one they stay readable in the reducer."""
    tile = _reducer(reducer)
    if dst is not None:
        copy(tile, dst)


def _reducer(value: Any) -> Reducer:
    tile = as_tile(value, "a reducer")
    if not isinstance(tile, Reducer):
        raise mistake("type-mismatch", f"{describe(value)} is not from T.alloc_reducer")
    return tile
