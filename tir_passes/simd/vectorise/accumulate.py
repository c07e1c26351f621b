"""Reductions and scans across the lanes.

A reduction combines lane by lane, in one partial result or several, and crosses lanes once at
the end. A scan crosses lanes in every register, and carries the last lane to the next.
"""

from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.updates import combine, identity, is_identity
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.values import as_index
from ascend_lang.tir_passes.simd.vectorise.emitter import Cell, Emitter
from ascend_lang.tir_passes.simd.vectorise.frame import Frame, Partial, Value

_SHUFFLE_CYCLES = 4
_ONE_STEP_GROUPS = (8, 64, 128, 256)


def open_partial(out: Emitter, variable: ir.Var, kind: LaneReduction, home: Frame) -> Partial:
    cell = out.cells[variable]
    key, start = ir.Var(cell.name, "int32"), identity(kind, cell.element)
    out.cells[key] = Cell(cell.name, cell.element, home, Value(start), otherwise=start)
    return Partial(kind, key)


def _is_empty(out: Emitter, key: ir.Var, kind: LaneReduction) -> bool:
    return is_identity(kind, out.cells[key].value.expr)


def take(out: Emitter, partial: Partial, term: ir.Expr, frame: Frame) -> None:
    """Combine the vector `term` into a partial result."""
    key, kind, level = partial.cell, partial.kind, out.cells[partial.cell].home.level
    mask = frame.mask() if partial.since is None else frame.mask_since(partial.since)
    if partial.scan_span:
        out.write(key, Value(_running(out, partial, term, frame), level))
    elif _is_empty(out, key, kind):
        out.write(key, Value(term, level))
        out.cells[key] = replace(out.cells[key], valid=mask)
    else:
        old = out.read(key).expr
        new = out.charge(combine(kind, old, term))
        out.write(
            key, Value(new if mask is None else out.charge(tirx.Select(mask, new, old)), level)
        )


def _running(out: Emitter, partial: Partial, term: ir.Expr, frame: Frame) -> ir.Expr:
    """Each lane combined with those before it in its run, in doubling steps, and with the carry."""
    name, lanes = out.cells[partial.cell].name, frame.lane_numbers()
    last = frame.splat(partial.scan_span - 1)
    running, distance = out.bind(name, term), 1
    while distance < partial.scan_length:
        sources = tirx.Ramp(as_index(frame.lanes - distance), as_index(1), frame.lanes)
        earlier = out.charge(vector.shuffle(running, sources), _SHUFFLE_CYCLES + 2)
        is_first = tirx.LT(tirx.BitwiseAnd(lanes, last), frame.splat(distance))
        step = tirx.Select(is_first, running, combine(partial.kind, earlier, running))
        running, distance = out.bind(name, step), 2 * distance
    if _is_empty(out, partial.cell, partial.kind):
        return running
    carry = vector.shuffle(out.read(partial.cell).expr, tirx.BitwiseOr(lanes, last))
    return combine(partial.kind, out.charge(carry, _SHUFFLE_CYCLES + 1), running)


def close_partials(
    out: Emitter, variable: ir.Var, partials: list[Partial], group: int, outer: Frame
) -> None:
    """Combine the partial results, and each run of `group` lanes, into `variable`."""
    kind, name = partials[0].kind, out.cells[variable].name
    keys = [partial.cell for partial in partials if not _is_empty(out, partial.cell, kind)]
    if not keys:
        return
    first = out.cells[keys[0]]
    if len(keys) == 1 and group > 1:
        values, mask = [first.value.expr], first.valid
    else:
        values, mask = [first.home.vector(out.read(key)) for key in keys], None
    while len(values) > 1:
        values = [*values[2:], out.charge(combine(kind, values[0], values[1]))]
    total = Value(values[0], outer.level)
    if group > 1:
        cycles = 2 if group in _ONE_STEP_GROUPS else 2 * (group.bit_length() - 1)
        crossed = out.charge(vector.reduce(kind, values[0], mask, group, out.span), cycles)
        total = Value(out.bind(name, crossed), outer.level)
    if not _is_empty(out, variable, kind):
        both = combine(kind, *outer.vectors([out.read(variable), total]))
        total = Value(out.charge(both), outer.level)
    out.write(variable, total)
