"""Turns buffers of fp4, int4 and hifloat8 into plain bytes, and stores 4-bit values in pairs.

The parser writes a 4-bit value by reading its byte, replacing one half, and storing the byte. That
is a *half store*. Two lanes or threads cannot do so to one byte at once, so a loop's iterations
are taken two at a time, and then the two half stores become one plain store.
"""

from dataclasses import dataclass
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, HIF8, PAIRS, U8
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import Rewriter
from ascend_lang.tir_passes.ir import buffers, traverse
from ascend_lang.tir_passes.ir.calls import op_name, reads_state
from ascend_lang.tir_passes.ir.ops.maths import WITH_HALF, maths_call, maths_name
from ascend_lang.tir_passes.ir.ops.tile import Fill
from ascend_lang.tir_passes.ir.regions import BLOCKS, SIMT, block_loop, is_region, loop, simd_region
from ascend_lang.tir_passes.ir.spans import error_at
from ascend_lang.tir_passes.ir.traverse import collect, rewrite, sequence, statements, with_body
from ascend_lang.tir_passes.ir.values import as_index, constant, element_type, known_int
from ascend_lang.tir_passes.loops.nests import is_parallel, nested, perfect_nest, with_fresh_names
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
        if buffers.view_base(view).same_as(buffers.ADDRESSED):
            return view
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


def _share_a_byte(a: tirx.BufferStore, b: tirx.BufferStore, facts: Facts) -> bool:
    def byte(store: tirx.BufferStore) -> list[ir.Expr]:
        """`(2 * k + 1) // 2` is spelt `2 * k // 2`, which holds even if `2 * k` may wrap."""
        *outer, last = store.indices
        is_halved = isinstance(last, tirx.FloorDiv) and known_int(last.b) == 2
        if is_halved and facts.is_multiple(last.a - 1, 2):
            last = tirx.FloorDiv(facts.simplify(last.a - 1), last.b)
        return [*outer, last]

    return all(map(facts.equal, byte(a), byte(b)))


def _iteration(head: tirx.For, counter: ir.Expr, facts: Facts) -> tirx.Stmt:
    """The body of a loop for one value of its counter. `facts` learns of the names in it."""
    names = {each.var: ir.Var(each.var.name, each.var.ty) for each in collect(head, tirx.Bind)}
    body = traverse.substitute(head.body, {head.loop_var: counter, **names})
    for name in collect(body, tirx.Bind):
        facts.define(name.var, name.value)
    return body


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
        pair = ir.Var("pair", head.loop_var.ty)
        facts = self.facts.with_range(pair, (head.extent + 1) // 2)
        even, odd = (_half_stores(_iteration(head, pair * 2 + k, facts)) for k in (0, 1))
        pairs = zip(even, odd, strict=True)
        moving = [(a, b) for a, b in pairs if facts.is_multiple(_position(b) - _position(a) - 1, 2)]
        if not moving:
            return super().on_loop(head, mutator)
        is_aligned = all(_share_a_byte(a, b, facts) for a, b in moving)
        if not (is_aligned or is_parallel(head)):
            return super().on_loop(head, mutator)
        count = ir.Var("count", head.extent.ty)  # read once, as the loop may change what gives it
        names = [tirx.Bind(count, head.extent, head.span)] if reads_state(head.extent) else []
        head = traverse.with_header(head, count) if names else head
        loops = _two_at_a_time(head, self.facts) if is_aligned else _even_then_odd(head, self.facts)
        return sequence(map(mutator.mutate, [*names, *loops]))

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
            elif half and earlier and half.completes(earlier[1], self.facts):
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
    """A statement whose only use of a buffer is to set one known half of one byte."""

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
        if len(uses) != 2 * len(stores) or not all(traverse.same(_place(s), place) for s in stores):
            return None
        is_named = traverse.defined_variables(stmt).isdisjoint(traverse.variables(place))
        if not is_named or any(map(reads_state, store.indices)):
            return None
        # A tile can be cleared, so there a store that may not happen can stay as it is.
        is_wanted = _always_stores(stmt) or buffers.scope_of(store.buffer) == buffers.GM
        return _Half(stmt, store, base) if is_wanted else None

    @property
    def is_odd(self) -> bool:
        return bool(int(_position(self.store)))

    def completes(self, other: "_Half", facts: Facts) -> bool:
        is_opposite = self.store.buffer.same_as(other.store.buffer) and self.is_odd != other.is_odd
        return is_opposite and _share_a_byte(self.store, other.store, facts)

    def kept(self) -> tuple[tirx.Stmt, ir.Expr, ir.Expr]:
        """The statement without its half stores, the value that they had, and whether one ran."""
        value, span = _value_of(self.store), self.store.span
        name, true = (
            f"{self.store.buffer.name}_{'odd' if self.is_odd else 'even'}",
            constant(1, BOOL),
        )
        if isinstance(self.stmt, tirx.BufferStore):
            var = ir.Var(name, value.ty, span)
            return tirx.Bind(var, value, span), var, true
        held = buffers.new_buffer(name, [1], str(value.ty.dtype), buffers.VARIABLE, span)
        is_set = buffers.new_buffer(f"has_{name}", [1], BOOL.name, buffers.VARIABLE, span)
        flags = [] if _always_stores(self.stmt) else [is_set]

        def keep(store: tirx.BufferStore) -> tirx.Stmt:
            if maths_name(store.value) != WITH_HALF:
                return store
            marks = [buffers.assign(flag, true, store.span) for flag in flags]
            return sequence([buffers.assign(held, _value_of(store), store.span), *marks])

        head = [tirx.AllocBuffer(each, span=span) for each in (held, *flags)]
        head += [buffers.assign(flag, constant(0, BOOL), span) for flag in flags]
        stmt = sequence([*head, rewrite(self.stmt, (tirx.BufferStore, keep))])
        return stmt, held[0], is_set[0] if flags else true


def _place(store: tirx.BufferStore) -> list[ir.Expr]:
    return [store.buffer, *store.indices, _position(store)]


def _value_of(store: tirx.BufferStore) -> ir.Expr:
    """What a half store encodes."""
    return store.value.args[1].args[0]


def _always_stores(stmt: tirx.Stmt | None) -> bool:
    if isinstance(stmt, tirx.IfThenElse):
        return all(any(map(_always_stores, statements(side))) for side in traverse.bodies(stmt))
    return isinstance(stmt, tirx.BufferStore) and bool(_half_stores(stmt))


def _merged(first: _Half, second: _Half) -> tuple[tirx.Stmt, tirx.Stmt]:
    """The two statements, which now keep their values until one store after the second."""
    store, (one, value, has_value), (two, other, has_other) = (
        second.store,
        first.kept(),
        second.kept(),
    )
    encoder, span = str(maths_name(store.value.args[1])), store.span

    def stored(byte: ir.Expr) -> tirx.Stmt:
        return tirx.BufferStore(store.buffer, byte, store.indices, span)

    def alone(half: _Half, value: ir.Expr, condition: ir.Expr) -> tirx.Stmt:
        code = maths_call(encoder, value, constant(0, element_type(value)), dtype=U8.name)
        byte = maths_call(WITH_HALF, store.value.args[0], code, _position(half.store))
        return tirx.IfThenElse(condition, stored(byte), None, span)

    values = (value, other) if second.is_odd else (other, value)
    last = stored(maths_call(encoder, *values, dtype=U8.name, span=span))
    if not known_int(has_value) or not known_int(has_other):
        singly = sequence([alone(first, value, has_value), alone(second, other, has_other)])
        last = tirx.IfThenElse(tirx.And(has_value, has_other), last, singly, span)
    return one, sequence([two, last])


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
