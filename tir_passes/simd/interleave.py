"""Run several rows side by side, so that one's work fills the wait for another's reduction."""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.chip import MASK_REGISTERS, VECTOR_REGISTERS
from ascend_lang.tir_passes.ir import vector
from ascend_lang.tir_passes.ir.affine import Affine, Loops
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    free_variables,
    mutate,
    rewrite,
    sequence,
    statements,
    variables,
    with_body,
)
from ascend_lang.tir_passes.ir.values import known_int
from ascend_lang.tir_passes.parallel.accesses import declared, stored
from ascend_lang.tir_passes.parallel.nests import with_fresh_names
from ascend_lang.tir_passes.simd.emitter import INDEPENDENT
from ascend_lang.tir_passes.simd.footprints import MEMORY_OPS
from ascend_lang.tir_passes.simd.pressure import masks_of, peak, registers_of

_MOST_ROWS = 4
_MOST_STATEMENTS = 160  # in the rows together
_SPARE_REGISTERS = 6  # for constants, and the steps inside one expression
_SPARE_MASKS = 4
_LONG_LOOP = 8  # trips, from which a row's own loops hide most of its waits


def interleave_rows(body: tirx.Stmt) -> tirx.Stmt:
    def on_loop(head: tirx.For, mutator: Any) -> tirx.Stmt:
        rows = _rows_at_once(head)
        return _interleaved(head, rows) if rows > 1 else mutator.default_mutate(head)

    return mutate(body, (tirx.For, on_loop))


def _rows_at_once(head: tirx.For) -> int:
    count, own = known_int(head.extent), declared(head)
    simple = [stmt for stmt in statements(head.body) if not isinstance(stmt, tirx.For)]
    reduces = any(vector.op_name(call) == "reduce" for call in collect(simple, ir.Call))
    if count is None or INDEPENDENT not in head.annotations or not reduces:
        return 1
    inner = collect(head.body, tirx.For)
    if not own.issuperset(stored(head)) or not own.isdisjoint(variables([i.extent for i in inner])):
        return 1
    if any((known_int(each.extent) or _LONG_LOOP) >= _LONG_LOOP for each in inner):
        return 1
    free = VECTOR_REGISTERS - _SPARE_REGISTERS - sum(map(registers_of, free_variables(head)))
    size = len(collect(head, (tirx.Bind, tirx.BufferStore, tirx.Evaluate)))
    most = min(_MOST_ROWS, count, _MOST_STATEMENTS // size)
    most = min(most, free // (peak(head.body, registers_of) + 1))
    most = min(most, (MASK_REGISTERS - _SPARE_MASKS) // max(1, peak(head.body, masks_of)))
    return next((rows for rows in range(most, 1, -1) if count % rows == 0), most)


def _interleaved(head: tirx.For, rows: int) -> tirx.Stmt:
    trips, left = divmod(int(head.extent), rows)
    counter = head.loop_var
    start = Affine.of(counter) * rows if trips > 1 else Affine()
    main = _side_by_side(head, [start + row for row in range(rows)])
    if trips > 1:
        main = loop(counter, trips, main, head.span, **{INDEPENDENT: 1})
    return sequence([main, _side_by_side(head, [Affine.of(trips * rows + k) for k in range(left)])])


def _side_by_side(head: tirx.For, iterations: list[Affine]) -> tirx.Stmt:
    inner = [each.loop_var for each in collect(head.body, tirx.For)]
    shared = {counter: ir.Var(counter.name, counter.ty) for counter in inner}
    copies = [with_fresh_names(head.body, shared | {head.loop_var: i.expr()}) for i in iterations]
    return rewrite(_zipped(copies), (ir.Call, _with_tidy_offset))


def _with_tidy_offset(call: ir.Call) -> ir.Call:
    if vector.op_name(call) not in MEMORY_OPS:
        return call
    buffer, offset, *rest = call.args
    args = [buffer, Loops().affine(offset).expr(), *rest]
    return ir.Call(call.op, args, call.attrs, None, call.span, call.ty)


def _zipped(copies: list[tirx.Stmt]) -> tirx.Stmt:
    """Statement by statement, one from each copy in turn. Their loops become one."""
    done: list[tirx.Stmt] = []
    for group in zip(*map(statements, copies), strict=True):
        if isinstance(group[0], tirx.For):
            done.append(with_body(group[0], _zipped([inner.body for inner in group])))
        else:
            done.extend(group)
    return sequence(done)
