"""Exchanges between the threads of one warp, under CUDA's names.

A `mask` names the lanes that call. The chip takes whichever are active, so only a ballot uses it.
"""

from typing import Any

from tvm import ir

from ascend_lang.hardware.dtypes import S32, U32, U64, ElementType
from ascend_lang.hardware.programming_model import WARP_THREADS
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.value import Value, cast, expression, operand, whole_number
from ascend_lang.language.threads import require_thread_level
from ascend_lang.tir_passes.ir.calls import call, call_stmt
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.values import as_index, element_type

__all__ = [
    "activemask", "ballot", "ballot_sync", "shfl_down", "shfl_sync", "shfl_up", "shfl_xor",
    "sync_warp",
]  # fmt: skip

_ALL_LANES = (1 << WARP_THREADS) - 1


def _exchange(what: str, function: str, result: ElementType, *operands: ir.Expr) -> Value:
    builder = current()
    require_thread_level(f"T.{what}")
    exchange = call(simt.WARP_EXCHANGE, result.name, operands, builder.span, function=function)
    return Value(builder.bind(exchange, what))


def _shuffle(
    name: str, function: str, step_type: ElementType, value: Any, delta: Any, width: int
) -> Value:
    group, own = whole_number(width, "`width`", 1, WARP_THREADS), expression(value)
    if group.bit_count() != 1:
        raise mistake("bad-argument", f"`width` must be a power of two, not {group}")
    step = arithmetic.cast(arithmetic.as_index(operand(delta), "a lane"), step_type)
    return _exchange(name, function, element_type(own), own, step, as_index(group))


def shfl_sync(value: Any, delta: Any, width: int = WARP_THREADS, mask: Any = _ALL_LANES) -> Value:
    """The `value` of the lane `delta`, within each group of `width` lanes."""
    return _shuffle("shfl_sync", "asc_shfl", S32, value, delta, width)


def shfl_xor(value: Any, delta: Any, width: int = WARP_THREADS, mask: Any = _ALL_LANES) -> Value:
    """The `value` of this lane ^ `delta`, within each group of `width` lanes."""
    return _shuffle("shfl_xor", "asc_shfl_xor", S32, value, delta, width)


def shfl_up(value: Any, delta: Any, width: int = WARP_THREADS, mask: Any = _ALL_LANES) -> Value:
    """The `value` of the lane `delta` below or else its own, in each group of `width` lanes."""
    return _shuffle("shfl_up", "asc_shfl_up", U32, value, delta, width)


def shfl_down(value: Any, delta: Any, width: int = WARP_THREADS, mask: Any = _ALL_LANES) -> Value:
    """The `value` of the lane `delta` above or else its own, in each group of `width` lanes."""
    return _shuffle("shfl_down", "asc_shfl_down", U32, value, delta, width)


def ballot(predicate: Any) -> Value:
    """A uint64 with a bit for each active lane whose `predicate` is true."""
    vote = arithmetic.cast(arithmetic.truth(operand(predicate)), S32)
    return cast(_exchange("ballot", "asc_ballot", U32, vote), U64)


def ballot_sync(predicate: Any, mask: Any = _ALL_LANES) -> Value:
    """`T.ballot`, among the lanes in `mask`."""
    return ballot(predicate) & cast(mask, U32)


def activemask() -> Value:
    """A uint64 with a bit for each lane that runs this call."""
    return cast(_exchange("activemask", "asc_activemask", U32), U64)


def sync_warp(mask: Any = None) -> None:
    """Let the threads of a warp, which run in step, see each other's earlier stores."""
    require_thread_level("T.sync_warp")
    current().emit(call_stmt(simt.BAR_SYNC, [as_index(0)], current().span, threads=WARP_THREADS))
