"""The operators of SIMT regions. One that has a result is always the whole value of a `Bind`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import cast

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.buffers import element_offset
from ascend_lang.tir_passes.ir.calls import Effect, attribute, call, call_stmt, define_op
from ascend_lang.tir_passes.ir.ops.checks import checked
from ascend_lang.tir_passes.ir.ops.lowered import pointer
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.values import INDEX

THREAD_INDEX = define_op("thread_index", Effect.PURE)
SYNC_THREADS = define_op("sync_threads", Effect.WRITES)  # the user's, which stays where it is
BARRIER = define_op("barrier", Effect.WRITES)  # the compiler's, which is moved out of branches
BAR_SYNC = define_op("bar_sync", Effect.WRITES)  # (id), with the attribute `threads`
ATOMIC = define_op("atomic", Effect.WRITES)  # (pointer, value), with the attribute `kind`
WARP_REDUCE = define_op("warp_reduce", Effect.WRITES)  # (value), with the attribute `kind`
ALL_REDUCE = define_op("all_reduce", Effect.WRITES)  # (value), with a `GroupReduction`'s fields
LEFTOVER = define_op("leftover", Effect.PURE)  # storing it only marks the element as undefined

BARRIER_IDS = 16
BATCH = "batch"  # annotates the outer loop of a reduction whose outputs share their barriers
OWN_TILE = "own_tile"  # annotates the loops of a tile operation that each thread does by itself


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


def barrier(span: ir.Span | None) -> tirx.Stmt:
    return call_stmt(BARRIER, [], span)


def kind_of(node: ir.Call) -> LaneReduction:
    return cast(LaneReduction, attribute(node, "kind"))


def atomic_target(node: ir.Call) -> ir.Var:
    return node.args[0].args[0]
