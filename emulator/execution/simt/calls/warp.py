"""Calls that involve other threads: shuffles, votes, warp reductions, barriers and fences."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ascend_lang.emulator.execution.simt import numbers
from ascend_lang.emulator.execution.simt.block import Cooperative, ThreadBlock
from ascend_lang.emulator.execution.simt.events import Fence
from ascend_lang.emulator.execution.simt.lanes import Lanes, NotEmulated, among, as_lanes
from ascend_lang.emulator.ir.calls import CodeContext
from ascend_lang.emulator.ops.overloads import NO_EFFECT, Instruction, Table, VendorCall
from ascend_lang.emulator.scalars import UNSET
from ascend_lang.emulator.values import Taint, join, tidy
from ascend_lang.hardware.dtypes import BF16, F16, F32, S32, S64, U32, U64
from ascend_lang.hardware.programming_model import WARP_THREADS

table = Table("", CodeContext.SIMT)

_SHUFFLED = (S32, U32, S64, U64, F16, BF16, F32)
_REDUCED = (S32, U32, F16, F32)

# The lane that lane `i` reads, from the operand `n`, and the first lane and width of its group.
_SOURCES: dict[str, Callable[[Any, Any, Any, Any], Any]] = {
    "asc_shfl": lambda i, n, first, width: first + n % width,
    "asc_shfl_up": lambda i, n, first, width: np.where(i - n < first, i, i - n),
    "asc_shfl_down": lambda i, n, first, width: np.where(i + n < first + width, i + n, i),
    "asc_shfl_xor": lambda i, n, first, width: np.where(i ^ n < first + width, i ^ n, i),
}
_OF_LANE: dict[str, Callable[[Any], Any]] = {
    "laneid": lambda lane: lane,
    "lanemask_eq": lambda lane: 1 << lane,
    "lanemask_lt": lambda lane: (1 << lane) - 1,
    "lanemask_le": lambda lane: (2 << lane) - 1,
    "lanemask_ge": lambda lane: -1 << lane,
    "lanemask_gt": lambda lane: -2 << lane,
}


@table.define("asc_shfl asc_shfl_xor", "(T value, int32_t lane, int32_t width = 32) -> T")
@table.define("asc_shfl_up asc_shfl_down", "(T value, uint32_t delta, int32_t width = 32) -> T")
def _shuffle(call: VendorCall) -> Instruction:
    call.element(_SHUFFLED)

    def run(block: ThreadBlock, value: Lanes, operand: Lanes, group: Lanes | int) -> Lanes:
        n, width = operand.data, as_lanes(group).data
        find = _partners if n.ndim or width.ndim else _kept_partners
        thread, invalid = find(call.name, block.threads, n.astype(np.int64)[()], width[()])
        if block.active is not None:
            invalid = invalid | ~_from(block.active, thread)
        taint = join(value.taint, block.control_taint)
        taint = None if taint is None else _from(taint, thread)
        garbage = tidy(among(invalid, block.active) * np.uint8(UNSET))
        return Lanes(_from(value.data, thread), join(taint, garbage, operand.taint))

    return Cooperative(run)


@table.define("asc_reduce_add asc_reduce_max asc_reduce_min", "(T value) -> T")
def _reduce(call: VendorCall) -> Instruction:
    element = call.element(_REDUCED)
    # What NaN does to the maximum is not documented; it is taken to be skipped, as by `fmaxf`.
    meanings: dict[str, tuple[Callable[[Any, Any], Any], Any]] = {
        "asc_reduce_add": (np.add, -0.0),
        "asc_reduce_max": (numbers.fmax, np.nan if element.is_float else element.lowest),
        "asc_reduce_min": (numbers.fmin, np.nan if element.is_float else element.highest),
    }
    combine, identity = meanings[call.name]

    def run(block: ThreadBlock, value: Lanes) -> Lanes:
        lanes = _by_warp(block, value.data, element.numpy.type(identity))
        while lanes.shape[-1] > 1:
            lanes = combine(lanes[..., 0::2], lanes[..., 1::2])
        return Lanes(_to_threads(block, lanes[..., 0]), _warp_taint(block, value.taint))

    return Cooperative(run)


@table.define("asc_all asc_any", "(int32_t predicate) -> int32_t")
def _vote(call: VendorCall) -> Instruction:
    unanimous = call.name == "asc_all"

    def run(block: ThreadBlock, predicate: Lanes) -> Lanes:
        votes = _by_warp(block, predicate.data != 0, np.bool_(unanimous))
        outcome = (votes.all if unanimous else votes.any)(axis=-1).astype(np.int32)
        return Lanes(_to_threads(block, outcome), _warp_taint(block, predicate.taint))

    return Cooperative(run)


@table.define("asc_ballot", "(int32_t predicate) -> uint32_t")
@table.define("asc_activemask", "() -> uint32_t")
def _ballot(call: VendorCall) -> Instruction:
    always = Lanes(np.int32(1))

    def run(block: ThreadBlock, predicate: Lanes = always) -> Lanes:
        votes = _by_warp(block, predicate.data != 0, np.False_)
        bits = np.packbits(votes, axis=-1, bitorder="little").view(np.uint32)[..., 0]
        return Lanes(_to_threads(block, bits), _warp_taint(block, predicate.taint))

    return Cooperative(run)


@table.define(" ".join(_OF_LANE), "() -> int32_t")
def _of_lane(call: VendorCall) -> Instruction:
    function = _OF_LANE[call.name]
    return Instruction(lambda block: Lanes(function(block.index % WARP_THREADS)))


@table.define("asc_threadfence asc_threadfence_block", "()")
def _fence(call: VendorCall) -> Instruction:
    is_global = call.name == "asc_threadfence"
    return Cooperative(lambda block: block.log.events.append(Fence(block.active, is_global)))


def _barrier(block: ThreadBlock) -> None:
    # As a statement it ends a basic block, and never gets here.
    raise NotEmulated("asc_syncthreads() inside an expression")


table.add("asc_syncthreads", "()", Cooperative(_barrier))
# It counts the emulator's steps, so it says nothing about time.
table.add("clock", "() -> uint64_t", Instruction(lambda block: Lanes(np.uint64(block.steps))))
table.add("asc_nop", "()", NO_EFFECT)


def _partners(name: str, threads: int, operand: Any, width: Any) -> tuple[Any, Any]:
    """The thread that each one reads in a shuffle, and whether there is no such thread."""
    index = np.arange(threads)
    lane = index % WARP_THREADS
    source = _SOURCES[name](lane, operand, lane - lane % width, width)
    thread = index - lane + source
    invalid = (source < 0) | (source >= WARP_THREADS) | (thread >= threads)
    invalid = invalid | (width < 1) | (width > WARP_THREADS) | (width & (width - 1) != 0)
    return np.where(invalid, index, thread), invalid


_kept_partners = functools.lru_cache(maxsize=256)(_partners)  # for operands that all threads share


def _from(data: Any, threads: Any) -> Any:
    """Each thread's view of another thread's data."""
    if data.ndim == 0 or data.shape[-1] == 1:
        return data
    if threads.ndim == 1:
        return data.take(threads, axis=-1, mode="clip")
    return np.take_along_axis(np.atleast_2d(data), threads, axis=-1)


def _by_warp(block: ThreadBlock, data: Any, absent: Any) -> Any:
    """Data as (..., warps, 32), with `absent` in the lanes that are idle or do not exist."""
    if block.active is not None:
        data = np.where(block.active, data, absent)
    cores = data.shape[:-1]
    padded = np.full((*cores, block.warps * WARP_THREADS), absent)
    padded[..., : block.threads] = data
    return padded.reshape(*cores, block.warps, WARP_THREADS)


def _to_threads(block: ThreadBlock, by_warp: Any) -> Any:
    return np.repeat(by_warp, WARP_THREADS, axis=-1)[..., : block.threads]


def _warp_taint(block: ThreadBlock, taint: Taint) -> Taint:
    taint = join(taint, block.control_taint)
    if taint is None:
        return None
    return tidy(_to_threads(block, _by_warp(block, taint, np.uint8(0)).max(axis=-1)))
