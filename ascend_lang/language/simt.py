"""`T.simt`: building blocks for the threads of a `T.SimtVF`."""

import functools
import math
from typing import Any, ClassVar

from ascend_lang.hardware.programming_model import MAX_THREADS, WARP_THREADS
from ascend_lang.language import reduce_op
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import index_expr, index_value, small_index
from ascend_lang.language.base.tile import Tile, as_tile
from ascend_lang.language.base.value import Value, combine, describe, operand, whole_number
from ascend_lang.language.memory import view_of_start
from ascend_lang.language.threads import reducible, require_thread_level
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.ir.calls import call_stmt
from ascend_lang.tir_passes.ir.ops import simt
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.values import element_type

__all__ = [
    "AllReduce", "BitAndOp", "BitOrOp", "BitXorOp", "CumSum1D", "CumSum2D", "MaxOp", "MinOp",
    "NamedBarrier", "SumOp", "bar_sync", "bar_sync_ptx", "max", "min",
]  # fmt: skip

_SCAN_THREADS = (32, 64, 128, 256, 512, 1024)


def _extreme(name: str, *values: Any) -> Value:
    def pair(a: Any, b: Any) -> Value:
        if not arithmetic.common_type(operand(a), operand(b)).is_float:
            return combine(name, a, b)
        return Value(maths_call(f"f{name}", *arithmetic.unify(operand(a), operand(b))))

    return functools.reduce(pair, (value for value in values if value is not None))


def max(a: Any, b: Any, c: Any = None) -> Value:
    """The largest operand, compared by their type. NaN is skipped."""
    return _extreme("max", a, b, c)


def min(a: Any, b: Any, c: Any = None) -> Value:
    """The smallest operand, compared by their type. NaN is skipped."""
    return _extreme("min", a, b, c)


class _ReductionOp:
    kind: ClassVar[LaneReduction]
    symbol: ClassVar[str]

    def __call__(self, x: Any, y: Any) -> Value:
        """Combine two values."""
        is_extreme = self.symbol in ("max", "min")
        return _extreme(self.symbol, x, y) if is_extreme else combine(self.symbol, x, y)


class SumOp(_ReductionOp):
    """The reducer for a sum."""

    kind, symbol = "sum", "+"


class MaxOp(_ReductionOp):
    """The reducer for a maximum that skips NaN."""

    kind, symbol = "fmax", "max"


class MinOp(_ReductionOp):
    """The reducer for a minimum that skips NaN."""

    kind, symbol = "fmin", "min"


class BitAndOp(_ReductionOp):
    """The reducer for a bitwise and."""

    kind, symbol = "bitand", "&"


class BitOrOp(_ReductionOp):
    """The reducer for a bitwise or."""

    kind, symbol = "bitor", "|"


class BitXorOp(_ReductionOp):
    """The reducer for a bitwise xor."""

    kind, symbol = "bitxor", "^"


class NamedBarrier:
    """Makes an `AllReduce` wait for `all_threads` neighbouring threads, and not the whole block."""

    def __init__(self, all_threads: int) -> None:
        self.all_threads = _whole_warps(all_threads, "a NamedBarrier")


def _whole_warps(threads: Any, what: str, most: int = MAX_THREADS) -> int:
    count = whole_number(threads, f"the thread count of {what}")
    if count % WARP_THREADS or not 0 < count <= most:
        limit = most - most % WARP_THREADS
        hint = f"use a multiple of {WARP_THREADS}, from {WARP_THREADS} to {limit}"
        hint = hint if limit else f"give T.SimtVF at least {WARP_THREADS} threads"
        message = f"{what} cannot wait for {count} threads: it counts whole warps of the block"
        raise mistake("bad-argument", message, help=hint)
    return count


def bar_sync(barrier_id: Any, number_of_threads: int) -> None:
    """Wait until `number_of_threads` threads have called this with the same id."""
    block = require_thread_level("T.simt.bar_sync")
    count = _whole_warps(number_of_threads, "bar_sync", block)
    which = small_index(barrier_id, "a barrier's id")
    if isinstance(which, int) and which not in range(simt.BARRIER_IDS):
        hint = f"use 0 to {simt.BARRIER_IDS - 1}"
        raise mistake("bad-argument", f"there is no barrier with the id {which}", help=hint)
    current().emit(call_stmt(simt.BAR_SYNC, [index_expr(which)], current().span, threads=count))


def bar_sync_ptx(barrier_id: Any, number_of_threads: int) -> None:
    """The same as `bar_sync`."""
    bar_sync(barrier_id, number_of_threads)


class AllReduce:
    """Combines a value over each group of threads, and gives all its members the result.

    With `t = thread - thread_offset`, a group shares `t // threads` and `t % scale`.
    """

    def __init__(
        self,
        reducer: Any,
        threads: int,
        scale: int = 1,
        thread_offset: Any = 0,
        all_threads: int | NamedBarrier | None = None,
    ) -> None:
        if not issubclass(reducer if isinstance(reducer, type) else type(reducer), _ReductionOp):
            known = ", ".join(each.__name__ for each in _ReductionOp.__subclasses__())
            raise mistake("bad-argument", f"{describe(reducer)} is no reducer", help=f"use {known}")
        self._kind: LaneReduction = reducer.kind
        self._threads = _power_of_two(threads, "threads", MAX_THREADS)
        self._scale = _power_of_two(scale, "scale", self._threads)
        self._offset = index_value(thread_offset, "`thread_offset`")
        self._all_threads = all_threads

    def run(self, x: Any) -> Value:
        """Across warps this waits for the whole block, unless `all_threads` is a `NamedBarrier`."""
        return self._reduce(x, isinstance(self._all_threads, NamedBarrier))

    def run_hopper(self, x: Any) -> Value:
        """Like `run`, but waits for only `all_threads` threads: by default, `threads`."""
        return self._reduce(x, is_named=True)

    def _reduce(self, x: Any, is_named: bool) -> Value:
        block, builder = require_thread_level("T.simt.AllReduce"), current()
        waiting = self._waiting(block) if is_named else 0
        involved = waiting or self._threads
        offset = self._known_offset(involved)
        if offset + involved > block:
            message = f"{involved} threads from thread {offset} on do not fit in a block of {block}"
            hint = "lower `threads` or `thread_offset`, or give T.SimtVF more threads"
            raise mistake("bad-argument", message, help=hint)
        value = reducible(x, self._kind, "this reducer")
        is_integer_extreme = self._kind in ("fmax", "fmin") and not element_type(value).is_float
        kind: Any = self._kind[1:] if is_integer_extreme else self._kind
        reduction = simt.GroupReduction(kind, self._threads, self._scale, offset, waiting)
        return Value(builder.bind(reduction.call(value, builder.span), "result"))

    def _waiting(self, block: int) -> int:
        """How many threads the named barrier waits for."""
        given = self._all_threads
        count = given.all_threads if isinstance(given, NamedBarrier) else given
        if count is None and self._threads < WARP_THREADS:
            return 0  # within a warp, no thread waits
        count = _whole_warps(self._threads if count is None else count, "AllReduce", block)
        if count % self._threads:
            message = f"a barrier of {count} threads cuts through groups of {self._threads}"
            raise mistake("bad-argument", message, help=f"use a multiple of {self._threads}")
        return count

    def _known_offset(self, period: int) -> int:
        offset, step = self._offset, math.gcd(self._threads, WARP_THREADS)
        if not isinstance(offset, int):
            if Facts().is_multiple(offset.expr, period):
                return 0  # an offset of whole periods forms the same groups as none
            message = f"`thread_offset` must be known while parsing, or be a multiple of {period}"
            hint = "leave it out: a single call already serves all the groups"
            raise mistake("not-constant", message, help=hint)
        if offset < 0 or offset % step:
            message = f"groups of {self._threads} threads cannot start at thread {offset}"
            raise mistake("bad-argument", message, help=f"use 0 or a multiple of {step}")
        return offset


def _power_of_two(value: Any, name: str, most: int) -> int:
    number = whole_number(value, f"`{name}`")
    if not 0 < number <= most or number.bit_count() != 1:
        choices = ", ".join(str(1 << shift) for shift in range(most.bit_length()))
        message = f"`{name}` of this AllReduce must be a power of two up to {most}, not {number}"
        raise mistake("bad-argument", message, help=f"use one of {choices}")
    return number


class CumSum1D:
    """Inclusive sums of the first `N` elements; with `reverse`, from the last of them back."""

    def __init__(self, threads: int, reverse: bool = False) -> None:
        self._threads, self._reverse = _scan_threads(threads), reverse

    def run(self, src: Any, dst: Any, N: Any) -> None:
        """Write the sums of `src` to `dst`, which may be the same tile."""
        _scan(self._threads, src, dst, (N,), 0, self._reverse)


class CumSum2D:
    """Inclusive sums of `H` rows of `W` elements, down the columns (0) or along the rows (1)."""

    def __init__(self, threads: int, dim: int = 0, reverse: bool = False) -> None:
        self._threads, self._dim, self._reverse = _scan_threads(threads), dim, reverse

    def run(self, src: Any, dst: Any, H: Any, W: Any) -> None:
        """Write the sums of `src` to `dst`, which may be the same tile."""
        _scan(self._threads, src, dst, (H, W), self._dim, self._reverse)


def _scan_threads(threads: Any) -> int:
    count = whole_number(threads, "`threads`")
    if count not in _SCAN_THREADS:
        choices = ", ".join(map(str, _SCAN_THREADS))
        raise mistake("bad-argument", f"a scan cannot use {count} threads", help=f"use {choices}")
    return count


def _scan(
    threads: int, src: Any, dst: Any, shape: tuple[Any, ...], dim: int, reverse: bool
) -> None:
    block = require_thread_level("a scan")
    if threads > block:
        hint = f"use at most {block}, or give T.SimtVF more threads"
        raise mistake("bad-argument", f"a block of {block} has no {threads} threads", help=hint)
    source = _corner(as_tile(src, "`src`"), shape)
    target = source if dst is src else _corner(as_tile(dst, "`dst`"), shape)
    reduce_op.cumsum(source, target, dim - len(shape) if dim in range(len(shape)) else dim, reverse)


def _corner(tile: Tile, shape: tuple[Any, ...]) -> Tile:
    """The start of a tile, in this shape. One of another rank is taken as a run of elements."""
    if len(tile.shape) != len(shape):
        whole = (math.prod(tile.shape),) if len(shape) == 1 else shape
        tile = view_of_start(tile, whole, tile.dtype, None)
    return tile[tuple(slice(0, extent) for extent in shape)]
