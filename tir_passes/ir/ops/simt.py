"""The operators of SIMT regions. The result of an atomic or a reduction is always given a name."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.buffers import element_offset
from ascend_lang.tir_passes.ir.calls import Effect, Takes, attribute, call, call_stmt, define_op
from ascend_lang.tir_passes.ir.ops.checks import checked
from ascend_lang.tir_passes.ir.ops.lowered import pointer
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.values import INDEX

# The language emits these.
THREAD_INDEX = define_op("thread_index", Effect.PURE)
SYNC_THREADS = define_op("sync_threads", Effect.WRITES)
BAR_SYNC = define_op("bar_sync", Effect.WRITES, Takes.INDEX)  # (id); the attribute `threads`
ATOMIC = define_op("atomic", Effect.WRITES)  # (pointer, value); the attribute `kind`
WARP_REDUCE = define_op("warp_reduce", Effect.WRITES, Takes.SCALAR)  # the attribute `kind`
ALL_REDUCE = define_op("all_reduce", Effect.WRITES, Takes.SCALAR)  # a `GroupReduction`'s fields
WARP_EXCHANGE = define_op("warp_exchange", Effect.WRITES)  # a shuffle or vote, by its `function`
REDUCTIONS = (WARP_REDUCE, ALL_REDUCE)
USER_OPS = (THREAD_INDEX, SYNC_THREADS, BAR_SYNC, ATOMIC, WARP_EXCHANGE, *REDUCTIONS)

# Passes add these.
BARRIER = define_op("barrier", Effect.WRITES)  # unlike `SYNC_THREADS`, it is moved out of branches
LEFTOVER = define_op("leftover", Effect.PURE)  # storing it only marks the element as undefined

BARRIER_IDS = 16

# The annotations in which each pass on a SIMT region leaves its decisions for the later ones.
OWN_TILE = "own_tile"  # on the loops of a tile operation that each thread does by itself
PRIVATE = "private"  # on a variable that parallel loops write, and each thread has for itself
BATCH = "batch"  # on the outer loop of a reduction: how many outputs share their barriers
ALONG_ROWS = "along_rows"  # on the same loop, if the reduction is along the last axis
# On a parallel loop: the bits of the thread's index that divide its iterations, as a mask. On a
# fragment that stays in registers: such a mask for each axis.
THREAD_BITS = "thread_bits"
EXCLUSIVE = "exclusive"  # on an outermost parallel loop: just one thread runs each iteration


@dataclass(frozen=True)
class GroupReduction:
    """With `t = thread - offset`, threads combine if they share `t // threads` and `t % scale`."""

    kind: LaneReduction
    threads: int
    scale: int
    offset: int
    waiting: int  # how many threads wait for each other; 0 for the whole block

    def call(self, value: ir.Expr, span: ir.Span | None) -> ir.Call:
        return call(ALL_REDUCE, str(value.ty.dtype), [value], span, **asdict(self))

    @staticmethod
    def of(node: ir.Call) -> "GroupReduction":
        return GroupReduction(*(attribute(node, field.name) for field in fields(GroupReduction)))


def thread_index() -> ir.Call:
    return call(THREAD_INDEX, INDEX, [])


def leftover(dtype: str) -> ir.Call:
    return call(LEFTOVER, dtype, [])


def atomic(
    kind: str, buffer: ir.Var, indices: Sequence[ir.Expr], value: ir.Expr, span: ir.Span | None
) -> ir.Call:
    axes = enumerate(zip(indices, buffer.shape, strict=True))
    indices = [checked(index, size, str(buffer.name), axis) for axis, (index, size) in axes]
    address = pointer(buffer, element_offset(buffer, indices))
    return call(ATOMIC, str(value.ty.dtype), [address, value], span, kind=kind)


def barrier(span: ir.Span | None, **attributes: int) -> tirx.Stmt:
    return call_stmt(BARRIER, [], span, **attributes)


def atomic_target(node: ir.Call) -> ir.Var:
    return node.args[0].args[0]
