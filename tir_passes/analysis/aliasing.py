"""Where a kernel relies on its tensors not overlapping.

Each parameter is compiled as separate memory, but a call may pass overlapping arrays. Where that
leaves a flag or a barrier missing, the emulator finds a race. The cases here leave no such trace,
so the call is told about them.
"""

from typing import NamedTuple

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import Access, element_accesses
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.thread_cache import changed_behind_cache, without_threads
from ascend_lang.tir_passes.ir.buffers import GM, LOCAL, is_memory, scope_of, view_bases
from ascend_lang.tir_passes.ir.ops.tile import Copy, tile_ops_in
from ascend_lang.tir_passes.ir.regions import SIMT, block_loop, is_region, regions
from ascend_lang.tir_passes.ir.traverse import bodies, collect, header, statements, variables


def unordered_reads(parsed: tirx.PrimFunc, lowered: tirx.PrimFunc) -> frozenset[ir.Var]:
    """The tensors whose reads need not see, in program order, a write through another parameter.

    These are read through a cache that does not see the write, or are copied straight to a tensor,
    in pieces that may overwrite the source of later ones.
    """
    bases = view_bases(parsed) | view_bases(lowered)
    # The threads' cache sees their own stores. A load that bypasses a cache is a call by now.
    may_miss = regions(lowered.body, SIMT) and changed_behind_cache(parsed, Context(bases))
    body = lowered.body if may_miss else without_threads(lowered.body)
    cached = [load.source for load in collect(body, ir.TensorLoad)]
    copied = [source for source, target in _copies(parsed) if scope_of(target) == GM]
    return frozenset(bases.get(each, each) for each in cached + copied if scope_of(each) == GM)


def held_loads(parsed: tirx.PrimFunc) -> frozenset[ir.Var]:
    """The tensors with a scalar load whose value may still be unused at a later store to GM.

    Any other load has ended by then, so the store may go to the same bytes through another
    parameter. A thread's loads end with its region.
    """
    bases, held = view_bases(parsed), set[ir.Var]()

    def walk(block: tirx.Stmt | None, unused: dict[ir.Var, set[ir.Var]]) -> bool:
        """Whether `block` stores to GM. `unused` has the tensors behind each name or variable."""
        stores = False
        for stmt in statements(block):
            if is_region(stmt):
                continue
            target = stmt.buffer if isinstance(stmt, tirx.BufferStore) else None
            names = variables(header(stmt) if bodies(stmt) else stmt)
            if isinstance(stmt, tirx.Bind) or (target is not None and not is_memory(target)):
                tensors = {bases.get(name, name) for name in names if _is_tensor(name)}
                if tensors := tensors.union(*(unused.get(name, ()) for name in names)):
                    unused[stmt.var if target is None else target] = tensors
                continue
            for name in names:  # one element of an array says nothing of the others
                if name in unused and not (tirx.is_buffer_var(name) and scope_of(name) == LOCAL):
                    del unused[name]
            if target is not None and _is_tensor(target):
                stores = True
                held.update(*unused.values())
                unused.clear()
            for body in bodies(stmt):
                inner = dict(unused)
                if walk(body, inner):
                    stores = True
                    if not isinstance(stmt, tirx.IfThenElse):  # the next iteration stores again
                        held.update(*inner.values())
                unused |= {name: unused.get(name, set()) | each for name, each in inner.items()}
        return stores

    walk(parsed.body, {})
    return frozenset(held)


def _is_tensor(var: ir.Var) -> bool:
    return is_memory(var) and scope_of(var) == GM


class StagedPair(NamedTuple):
    """Two tensors of a stock kernel, which works on a copy of each and so sees no overlap."""

    written: ir.Var
    other: ir.Var
    works_in_place: bool  # one array may stand for both


def staged_pairs(imported: tirx.PrimFunc) -> tuple[StagedPair, ...]:
    """Each tensor that a stock kernel writes, paired with each other tensor that it uses."""
    copies, touches = _copies(imported), element_accesses(block_loop(imported).body)
    stored = {target: source for source, target in copies if scope_of(target) == GM}
    loaded = {source: target for source, target in copies if scope_of(source) == GM}

    def works_in_place(written: ir.Var, other: ir.Var) -> bool:
        return other not in stored and all(
            at < later and _in_one_iteration(read, write)
            for at, read in enumerate(touches)
            if read.buffer.same_as(loaded[other])
            for later, write in enumerate(touches)
            if write.writes and write.buffer.same_as(stored[written])
        )

    return tuple(
        StagedPair(written, other, works_in_place(written, other))
        for written in stored
        for other in loaded | stored
        if not other.same_as(written)
    )


def _in_one_iteration(a: Access, b: Access) -> bool:
    """Whether two accesses meet only in the same iteration of each loop around both."""
    shared = [x.loop_var for x, y in zip(a.loops, b.loops, strict=False) if x.same_as(y)]
    axes = list(zip(a.indices, b.indices, strict=False))
    return all(any(var.same_as(i) and var.same_as(j) for i, j in axes) for var in shared)


def _copies(func: tirx.PrimFunc) -> list[tuple[ir.Var, ir.Var]]:
    """The source and the target of each copy."""
    return [(op.src.source, op.dst.source) for op in tile_ops_in(func) if isinstance(op, Copy)]
