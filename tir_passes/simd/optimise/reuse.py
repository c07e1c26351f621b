"""Removes redundant loads and dead stores from vector TIR, and hoists loop-invariant loads."""

from dataclasses import dataclass, field

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.context import Context
from ascend_lang.tir_passes.analysis.overlap import may_overlap
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import UB, scope_of, storage_bytes
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.traverse import same, sequence, statements, variables
from ascend_lang.tir_passes.simd.regions import registers_of, tile_accesses

_MOST_REMEMBERED = 24  # loads and stores; older ones are forgotten
_MOST_HOISTED = 16  # registers; about half of them, to leave the loop's own work room


def reuse_loads(body: tirx.Stmt, context: Context) -> tirx.Stmt:
    return _Reuse(context, []).run(body)


def _covers(a: Access, b: Access) -> bool:
    """Whether `a` has the elements of `b`'s active lanes, in the same lanes."""
    assert a.byte_extent and b.byte_extent
    if not a.buffer.same_as(b.buffer) or a.byte_extent.start != b.byte_extent.start:
        return False
    mask, other = a.node.args[-1], b.node.args[-1]
    if mask.ty != other.ty or vector.pattern_of(a.node) != vector.pattern_of(b.node):
        return False
    return vector.op_name(mask) == "all_lanes" or same(mask, other)


def _is_plain(access: Access) -> bool:
    is_regular = vector.op_name(access.node) in ("load", "store")
    return is_regular and not any(map(tirx.is_buffer_var, variables(list(access.node.args)[1:2])))


@dataclass
class _Reuse:
    """Rewrites one block."""

    context: Context
    held: list[tuple[Access, ir.Expr]]  # loads and stores, each with a name for its lanes
    done: list[tirx.Stmt | None] = field(default_factory=list)
    unread: list[tuple[Access, int]] = field(default_factory=list)  # stores, and where they are

    def run(self, block: tirx.Stmt) -> tirx.Stmt:
        for stmt in statements(block):
            if isinstance(stmt, tirx.For):
                self._loop(stmt)
            else:
                self._simple(stmt)
        return sequence(self.done)

    def _note(self, accesses: list[Access]) -> None:
        """A store spoils the values held for its bytes, and a load makes their stores needed."""
        for access in accesses:
            if access.writes:
                self.held = [each for each in self.held if not may_overlap(each[0], access)]
            else:
                self.unread = [each for each in self.unread if not may_overlap(each[0], access)]

    def _simple(self, stmt: tirx.Stmt) -> None:
        accesses = tile_accesses(stmt, self.context)
        if len(accesses) != 1 or not _is_plain(access := accesses[0]):
            self._note(accesses)
            self.done.append(stmt)
        elif not access.writes:
            self._load(stmt, access)
        else:
            self._store(stmt, access)
        del self.held[:-_MOST_REMEMBERED], self.unread[:-_MOST_REMEMBERED]

    def _load(self, stmt: tirx.Bind, access: Access) -> None:
        for earlier, value in self.held:
            if _covers(earlier, access):
                self.done.append(tirx.Bind(stmt.var, value, stmt.span))
                return
        self._note([access])
        self.held.append((access, stmt.var))
        self.done.append(stmt)

    def _store(self, stmt: tirx.Evaluate, access: Access) -> None:
        buffer, offset, value, mask = stmt.value.args
        for earlier, position in self.unread:
            if _covers(access, earlier):
                self.done[position] = None
        self._note([access])
        if not isinstance(value, ir.Var):
            name = ir.Var(f"{buffer.name}_value", value.ty)
            self.done.append(tirx.Bind(name, value, stmt.span))
            pattern = vector.pattern_of(stmt.value)
            value, stmt = name, vector.store(buffer, offset, name, mask, pattern, stmt.span)
        self.held.append((access, value))
        self.unread.append((access, len(self.done)))
        self.done.append(stmt)

    def _loop(self, loop: tirx.For) -> None:
        stores = [each for each in tile_accesses(loop, self.context) if each.writes]
        self._note(stores)
        body = _Reuse(self.context.inside(loop), list(self.held)).run(loop.body)
        changing, kept, room = set(traverse.defined_variables(loop)), [], _MOST_HOISTED
        for stmt in statements(body):
            fits = isinstance(stmt, tirx.Bind) and _registers_of(stmt) <= room
            if fits and self._can_hoist(stmt, loop, changing, stores):
                changing.remove(stmt.var)
                room -= _registers_of(stmt)
                self._simple(stmt)
            else:
                kept.append(stmt)
        loop = traverse.with_body(loop, sequence(kept))
        if self.unread:
            self._note([each for each in tile_accesses(loop, self.context) if not each.writes])
        self.done.append(loop)

    def _can_hoist(
        self, stmt: tirx.Bind, loop: tirx.For, changing: set[ir.Var], stores: list[Access]
    ) -> bool:
        """Whether a load gives the same in every iteration, and can be made before the loop."""
        used = variables(stmt.value)
        if not changing.isdisjoint(used):
            return False
        if any(tirx.is_buffer_var(var) and scope_of(var) != UB for var in used):
            return False
        loads, facts = tile_accesses(stmt, self.context), self.context.facts
        fewest, most = facts.extremes(loop.extent)
        if not loads or most < 2 or (fewest < 1 and not all(map(_is_inside, loads))):
            return False
        return not any(may_overlap(load, store) for load in loads for store in stores)


def _registers_of(bind: tirx.Bind) -> int:
    is_load = vector.op_name(bind.value) == "load"
    is_uniform = is_load and vector.pattern_of(bind.value) == vector.BROADCAST
    return 1 if is_uniform else registers_of(bind.var)


def _is_inside(load: Access) -> bool:
    """Whether the load is harmless even if the loop around it never runs."""
    if load.byte_extent is None or vector.op_name(load.node) == "gather":
        return False
    return all(
        load.context.facts.lies_within(end, 0, storage_bytes(load.base))
        for end in load.byte_extent.hull
    )
