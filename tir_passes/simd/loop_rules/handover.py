"""Passes registers through the UB, between the vector functions that one region was split into."""

from itertools import product

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import BOOL, U8
from ascend_lang.tir_passes.analysis.accesses import stored
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import UB, new_buffer, static_shape
from ascend_lang.tir_passes.ir.calls import op_name, reads_state
from ascend_lang.tir_passes.ir.ops import intrinsics, notes, vector
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.regions import regions
from ascend_lang.tir_passes.ir.traverse import collect, sequence, statements, variables
from ascend_lang.tir_passes.ir.values import as_index, element_type
from ascend_lang.tir_passes.simd.regions import lanes_in

_CONTENTS = "a vector that is kept while a loop runs outside the SIMD function"
_REMEDY = "give the loops of this T.SimdVF bounds and branches that no outer counter changes"


def hand_over_registers(code: tirx.Stmt, span: ir.Span | None) -> tirx.Stmt:
    """`code` holds regions that use each other's vector names and mutable registers."""
    free = (var for region in regions(code) for var in traverse.free_variables(region.body))
    shared = dict.fromkeys(var for var in free if lanes_in(var) > 1)
    names = [bind for bind in collect(code, tirx.Bind) if bind.var in shared]
    cheap = {bind.var: bind for bind in names if _is_made_of_scalars(bind.value)}
    slots = {var: _Slot(var, span) for var in shared if var not in cheap}

    def on_region(region: tirx.AttrStmt) -> tirx.Stmt:
        body = _with_transfers(statements(region.body), slots, cheap)
        return traverse.with_body(region, body) if statements(body) else body

    code = traverse.rewrite(code, (tirx.AttrStmt, on_region))
    tiles = (notes.spill_buffer(slot.tile, _CONTENTS, _REMEDY) for slot in slots.values())
    return sequence([*(traverse.annotated(tile, {notes.COPIES: 1}) for tile in tiles), code])


def _is_made_of_scalars(value: ir.Expr) -> bool:
    """Whether each function can compute it anew, as it can a constant mask."""
    return not reads_state(value) and all(lanes_in(var) == 1 for var in variables(value))


class _Slot:
    """The place in the UB of a vector name, or of an array of mutable registers."""

    def __init__(self, var: ir.Var, span: ir.Span | None) -> None:
        self._var, self._lanes, element = var, lanes_in(var), element_type(var)
        self._type = vector.vector_type(element.name, self._lanes)
        if element is not BOOL and self._lanes == element.lanes:
            element, self._lanes = U8, U8.lanes  # `T.simd` has types that only it can load
        self._places = [var]
        if tirx.is_buffer_var(var):
            shape = static_shape(var)
            self._places = [var[tuple(map(as_index, at))] for at in product(*map(range, shape))]
        self._stored_type = vector.vector_type(element.name, self._lanes)
        shape = (len(self._places), self._lanes)
        self.tile = new_buffer(f"{var.name}_saved", shape, element.name, UB, span)

    def save(self, span: ir.Span | None) -> list[tirx.Stmt]:
        return [
            vector.store(self.tile, at * self._lanes, _viewed(place, self._stored_type), span=span)
            for at, place in enumerate(self._places)
        ]

    def restore(self, span: ir.Span | None) -> list[tirx.Stmt]:
        starts = range(0, len(self._places) * self._lanes, self._lanes)
        values = [_viewed(vector.load(self.tile, at, self._lanes), self._type) for at in starts]
        if not tirx.is_buffer_var(self._var):
            return [tirx.Bind(self._var, values[0], span)]
        pairs = zip(self._places, values, strict=True)
        return [tirx.BufferStore(self._var, value, at.indices, span) for at, value in pairs]


def _viewed(value: ir.Expr, dtype: str) -> ir.Expr:
    return value if value.ty.dtype == dtype else maths_call("reinterpret", value, dtype=dtype)


def _with_transfers(
    body: list[tirx.Stmt], slots: dict[ir.Var, _Slot], cheap: dict[ir.Var, tirx.Bind]
) -> tirx.Stmt:
    """Restore each shared value before its first use, and save it after its last change."""
    body = [s for s in body if not (isinstance(s, tirx.AllocBuffer) and s.buffer in slots)]
    last_changes = {var: stmt for stmt in body for var in _changed_by(stmt)}
    done, present = list[tirx.Stmt](), set[ir.Var]()
    for stmt in body:
        if isinstance(stmt, tirx.Bind):
            present.add(stmt.var)
        for var in (each for each in traverse.free_variables(stmt) if each not in present):
            present.add(var)
            if var in cheap:
                done.append(cheap[var])
            elif var in slots:
                done += [tirx.AllocBuffer(var, span=stmt.span)] if tirx.is_buffer_var(var) else []
                done += [] if _overwrites(stmt, var) else slots[var].restore(stmt.span)
        done.append(stmt)
        for var in _changed_by(stmt):
            if var in slots and last_changes[var] is stmt:
                done += slots[var].save(stmt.span)
    has_effect = any(isinstance(stmt, tirx.Evaluate | tirx.For) for stmt in done)
    return sequence(done if has_effect else [])


def _changed_by(stmt: tirx.Stmt) -> list[ir.Var]:
    if isinstance(stmt, tirx.Bind):
        return [stmt.var]
    return [var for var in stored(stmt) if var not in traverse.defined_variables(stmt)]


def _overwrites(stmt: tirx.Stmt, register: ir.Var) -> bool:
    """Whether `stmt` replaces all of a mutable register without reading it."""
    if not isinstance(stmt, tirx.BufferStore) or traverse.uses(stmt.value, register):
        return False
    return static_shape(register) == (1,) and op_name(stmt.value) != intrinsics.MERGE
