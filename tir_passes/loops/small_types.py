"""Turns buffers of fp4, int4 and hifloat8 into plain bytes, and stores 4-bit values in pairs.

The parser writes a 4-bit value by reading its byte, replacing one half, and storing the byte. That
is a *half store*. Two lanes or threads cannot do so to one byte at once, so a loop's iterations
are taken two at a time, and then the two half stores become one plain store.
"""

from dataclasses import dataclass
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import HIF8, PAIRS, U8
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import Rewriter
from ascend_lang.tir_passes.ir import buffers, traverse
from ascend_lang.tir_passes.ir.calls import op_name, reads_state
from ascend_lang.tir_passes.ir.ops.maths import maths_call, maths_name
from ascend_lang.tir_passes.ir.ops.tile import Fill
from ascend_lang.tir_passes.ir.regions import BLOCKS, SIMT, block_loop, is_region, loop, simd_region
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence, statements, with_body
from ascend_lang.tir_passes.ir.values import as_index, constant, element_type, known_int
from ascend_lang.tir_passes.loops.nests import is_parallel, nested, perfect_nest, with_fresh_names
from ascend_lang.tir_passes.numerics.small_types import WITH_HALF
from ascend_lang.tir_passes.options import Options

_AS_BYTES = (*PAIRS, HIF8)


def lower_small_types(func: tirx.PrimFunc, options: Options) -> tirx.PrimFunc:
    """Leaves: those types only in parameters, which are reached through views, and in registers.

    The vendor's tensors of 4-bit types count in half bytes, and scalar code cannot compute on them.
    """
    if not any(map(_becomes_bytes, traverse.variables(func.body))):
        return func
    func = _with_bytes(func)
    func = _Pairing(Facts.of_kernel(func), buffers.view_bases(func)).run(func)
    _refuse_shared_bytes(func.body, in_threads=False)
    return with_body(func, _with_cleared_tiles(func.body))


def _becomes_bytes(node: ir.Expr) -> bool:
    dtype = node.dtype if tirx.is_buffer_var(node) else getattr(node.ty, "dtype", None)
    return str(dtype) in {each.tir_name for each in _AS_BYTES}


def _with_bytes(func: tirx.PrimFunc) -> tirx.PrimFunc:
    def as_bytes(var: ir.Var) -> ir.Var:
        if not tirx.is_buffer_var(var):
            return ir.Var(var.name, U8.name, var.span)
        name = f"{var.name}_bytes" if var in parameters else var.name
        scope = buffers.scope_of(var)
        return buffers.new_buffer(name, var.shape, U8.name, scope, var.span, var.strides)

    def on_load(load: ir.TensorLoad) -> ir.Expr:
        return tirx.BufferLoad(load.source, load.indices, load.span)  # which has the new type

    def on_call(call: ir.Call) -> ir.Expr:
        if maths_name(call) != "reinterpret" or element_type(call.args[0]) is not U8:
            return call
        return call.args[0] if _becomes_bytes(call) or element_type(call) is U8 else call

    def on_view(view: tirx.DeclBuffer) -> tirx.Stmt:
        base = tensors.get(base := buffers.view_base(view), base)  # a view has no view behind it
        return buffers.declare_view(view.buffer, base, view.span, buffers.view_distance(view))

    blocks, parameters = block_loop(func), set(func.params)
    new = {var: as_bytes(var) for var in traverse.variables(blocks.body) if _becomes_bytes(var)}
    tensors = {new[var]: var for var in new if var in parameters}
    rules = (ir.TensorLoad, on_load), (ir.Call, on_call), (tirx.DeclBuffer, on_view)
    body = rewrite(traverse.substitute(blocks.body, new), *rules)
    views = [
        buffers.declare_view(*pair) for pair in tensors.items() if traverse.uses(body, pair[0])
    ]
    return with_body(func, with_body(blocks, sequence([*views, body])))


def _half_stores(stmt: tirx.Stmt) -> list[tirx.BufferStore]:
    return [each for each in collect(stmt, tirx.BufferStore) if maths_name(each.value) == WITH_HALF]


def _position(store: tirx.BufferStore) -> ir.Expr:
    """The index of a half store's value along the last axis."""
    return store.value.args[2]


class _Pairing(Rewriter):
    def __init__(self, facts: Facts, bases: dict[ir.Var, ir.Var]) -> None:
        super().__init__(facts)
        self._bases = bases

    def rules(self) -> list[traverse.Rule]:
        return [(tirx.SeqStmt, self._block), (tirx.BufferStore, self._store)]

    def on_loop(self, head: tirx.For, mutator: Any) -> tirx.Stmt:
        halves = _half_stores(head)
        if head.kind == BLOCKS or not halves or not (is_parallel(head) or _is_simple(head)):
            return super().on_loop(head, mutator)
        counter, facts = head.loop_var, self.facts.inside(head)
        for name in collect(head, tirx.Bind):
            facts.define(name.var, name.value)
        lines = [facts.linear_in(_position(store), counter) for store in halves]
        moving = [line for line in lines if line and line[0] % 2]
        if not moving:
            return super().on_loop(head, mutator)
        is_aligned = all(
            abs(step) == 1 and facts.is_multiple(start + min(step, 0), 2) for step, start in moving
        )
        if not (is_aligned or is_parallel(head)):
            return super().on_loop(head, mutator)
        loops = _two_at_a_time(head, self.facts) if is_aligned else _even_then_odd(head, self.facts)
        return sequence(map(mutator.mutate, loops))

    def _store(self, store: tirx.BufferStore, _mutator: Any) -> tirx.Stmt:
        """Simplify a half store's indices, and make its position 0 or 1 where that is known."""
        if maths_name(store.value) != WITH_HALF:
            return store
        indices = list(map(self.facts.simplify, store.indices))
        modulus, remainder = self.facts.congruence(position := _position(store))
        position = position if modulus % 2 else as_index(remainder % 2)
        byte = tirx.BufferLoad(store.buffer, indices, store.span)
        value = maths_call(WITH_HALF, byte, store.value.args[1], position, span=store.span)
        return tirx.BufferStore(store.buffer, value, indices, store.span)

    def _block(self, block: tirx.SeqStmt, mutator: Any) -> tirx.Stmt:
        body = statements(mutator.default_mutate(block))
        waiting: dict[ir.Var, tuple[int, _Half]] = {}  # the last use of each buffer, if a half
        for at, stmt in enumerate(body):
            half = _Half.of(stmt, self._bases)
            earlier = half and waiting.get(half.base)
            for var in traverse.variables(stmt):
                waiting.pop(self._bases.get(var, var), None)
            if _leaves_or_waits(stmt):
                waiting.clear()
            elif half and earlier and half.completes(earlier[1]):
                body[earlier[0]], body[at] = _merged(earlier[1], half)
            elif half:
                waiting[half.base] = at, half
        return sequence(body)


def _leaves_or_waits(stmt: tirx.Stmt) -> bool:
    """Whether it has an effect that a store may not move past, such as a jump or a barrier."""
    return any(map(op_name, collect(stmt, tirx.Evaluate))) or bool(
        collect(stmt, (tirx.AttrStmt, tirx.Break, tirx.Continue))
    )


def _is_simple(head: tirx.For) -> bool:
    return not (collect(head.body, (tirx.For, tirx.While)) or _leaves_or_waits(head.body))


def _part(head: tirx.For, count: ir.Expr, first: Any, copies: int, facts: Facts) -> list[tirx.For]:
    """A loop of `count` trips, in which trip `n` runs `copies` iterations from `first + 2 * n`."""
    count = facts.simplify(count)
    if known_int(count) == 0:
        return []
    counter = ir.Var(head.loop_var.name, head.loop_var.ty, head.span)
    inner = perfect_nest(head)[1:] if is_parallel(head) else []
    body = (inner[-1] if inner else head).body
    places = (counter * 2 + first + offset for offset in range(copies))
    body = sequence(with_fresh_names(body, {head.loop_var: place}) for place in places)
    body = with_fresh_names(nested(inner, body))
    return [loop(counter, count, body, head.span, head.kind, **head.annotations)]


def _two_at_a_time(head: tirx.For, facts: Facts) -> list[tirx.For]:
    count = tirx.Max(head.extent, constant(0, element_type(head.extent)))
    last = facts.simplify(count // 2 * 2)
    return _part(head, count // 2, 0, 2, facts) + _part(head, count % 2, last, 1, facts)


def _even_then_odd(head: tirx.For, facts: Facts) -> list[tirx.For]:
    """For iterations whose bytes are not those of the pairs. Each half store stays."""
    odd = head.extent // 2
    return _part(head, head.extent - odd, 0, 1, facts) + _part(head, odd, 1, 1, facts)


@dataclass(frozen=True)
class _Half:
    """A statement that sets one known half of one byte on every path, and else leaves it alone."""

    stmt: tirx.Stmt
    store: tirx.BufferStore  # one of those that do it
    base: ir.Var

    @staticmethod
    def of(stmt: tirx.Stmt, bases: dict[ir.Var, ir.Var]) -> "_Half | None":
        stores = _half_stores(stmt)
        if not stores or known_int(_position(store := stores[0])) is None:
            return None
        base, place = bases.get(store.buffer, store.buffer), _place(store)
        uses = [each for each, _ in buffers.loads_and_stores(stmt) if bases.get(each, each) == base]
        is_alone = len(uses) == 2 * len(stores) and all(
            traverse.same(_place(s), place) for s in stores
        )
        is_fixed = not any(map(reads_state, store.indices))
        is_named = traverse.defined_variables(stmt).isdisjoint(traverse.variables(place))
        is_half = is_alone and is_fixed and is_named and _always_stores(stmt)
        return _Half(stmt, store, base) if is_half else None

    def completes(self, other: "_Half") -> bool:
        *byte, position = _place(self.store)
        return traverse.same([*byte, as_index(1 - int(position))], _place(other.store))


def _place(store: tirx.BufferStore) -> list[ir.Expr]:
    return [store.buffer, *store.indices, _position(store)]


def _always_stores(stmt: tirx.Stmt | None) -> bool:
    if isinstance(stmt, tirx.IfThenElse):
        return all(any(map(_always_stores, statements(side))) for side in traverse.bodies(stmt))
    return isinstance(stmt, tirx.BufferStore) and bool(_half_stores(stmt))


def _merged(first: _Half, second: _Half) -> tuple[tirx.Stmt, tirx.Stmt]:
    """The two statements, which now keep their values until one store after the second."""
    store, (one, value), (two, other) = second.store, _kept(first), _kept(second)
    values = (value, other) if int(_position(store)) else (other, value)
    encoder = maths_name(store.value.args[1])
    byte = maths_call(str(encoder), *values, dtype=U8.name, span=store.span)
    return one, sequence([two, tirx.BufferStore(store.buffer, byte, store.indices, store.span)])


def _kept(half: _Half) -> tuple[tirx.Stmt, ir.Expr]:
    """The statement without its half stores, and the value that they would have encoded."""
    value, span = half.store.value.args[1].args[0], half.store.span
    name = f"{half.store.buffer.name}_{'odd' if int(_position(half.store)) else 'even'}"
    if isinstance(half.stmt, tirx.BufferStore):
        var = ir.Var(name, value.ty, span)
        return tirx.Bind(var, value, span), var
    var = buffers.new_buffer(name, [1], str(value.ty.dtype), buffers.VARIABLE, span)

    def keep(store: tirx.BufferStore) -> tirx.Stmt:
        is_half = maths_name(store.value) == WITH_HALF
        return buffers.assign(var, store.value.args[1].args[0], store.span) if is_half else store

    body = rewrite(half.stmt, (tirx.BufferStore, keep))
    return sequence([tirx.AllocBuffer(var, span=span), body]), tirx.BufferLoad(var, [as_index(0)])


def _refuse_shared_bytes(body: tirx.Stmt | None, in_threads: bool) -> None:
    """Outside a parallel loop, nothing says which thread has the other half of a byte."""
    for stmt in statements(body):
        if in_threads and isinstance(stmt, tirx.BufferStore) and _half_stores(stmt):
            if buffers.is_memory(stmt.buffer):
                message = "a thread stores half a byte, while another may store the other half"
                hint = "use T.Parallel, or let one thread store both `2 * k` and `2 * k + 1`"
                raise error_at(stmt, "unsupported", message, help=hint)
        elif not is_parallel(stmt):
            for inner in [stmt.body] if isinstance(stmt, tirx.AttrStmt) else traverse.bodies(stmt):
                _refuse_shared_bytes(inner, in_threads or is_region(stmt, SIMT))


def _with_cleared_tiles(body: tirx.Stmt) -> tirx.Stmt:
    """Clear each tile that still has half stores, since these read the byte that they define."""
    bases = buffers.view_bases(body)
    read = {bases.get(store.buffer, store.buffer) for store in _half_stores(body)}
    in_regions = {
        var
        for each in collect(body, tirx.AttrStmt)
        if is_region(each)
        for var in traverse.defined_variables(each)
    }

    def on_allocation(stmt: tirx.AllocBuffer) -> tirx.Stmt:
        tile, span = stmt.buffer, stmt.span
        if tile not in read or buffers.scope_of(tile) != buffers.UB:
            return stmt
        clear = Fill(buffers.whole(tile), constant(0, element_type(tile)), span).stmt()
        return sequence([stmt, clear if tile in in_regions else simd_region(clear, span)])

    return rewrite(body, (tirx.AllocBuffer, on_allocation)) if read else body
