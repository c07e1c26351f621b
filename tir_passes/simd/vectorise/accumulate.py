"""Reductions and scans across the lanes.

A reduction combines lane by lane, in one partial result or several, and crosses lanes once at
the end. A scan crosses lanes in every register, and carries the last lane to the next.
"""

from dataclasses import replace

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.tir_passes.analysis.updates import combine, identity, is_identity
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.vector import LaneReduction
from ascend_lang.tir_passes.ir.values import element_type
from ascend_lang.tir_passes.simd.vectorise.emitter import VariableState, VectorEmitter
from ascend_lang.tir_passes.simd.vectorise.lane_map import LaneMap, LaneValue, PartialResult

_STEP_CYCLES, _SCAN_STEP_CYCLES = 3, 6


def open_partial(
    out: VectorEmitter, variable: ir.Var, kind: LaneReduction, home: LaneMap
) -> PartialResult:
    name, element = out.mutables[variable].name, out.mutables[variable].element
    key, start = ir.Var(name, "int32"), identity(kind, element)
    out.mutables[key] = VariableState(name, element, home, LaneValue(start), otherwise=start)
    return PartialResult(kind, key)


def _is_empty(out: VectorEmitter, key: ir.Var, kind: LaneReduction) -> bool:
    return is_identity(kind, out.mutables[key].value.expr)


def accumulate(out: VectorEmitter, partial: PartialResult, term: ir.Expr, mapping: LaneMap) -> None:
    """Combine the vector `term` into a partial result."""
    key, kind, level = partial.mutable, partial.kind, out.mutables[partial.mutable].home.level
    mask = mapping.mask() if partial.since is None else mapping.mask_since(partial.since)
    if partial.scan_span:
        out.write(key, LaneValue(_running(out, partial, term), level))
    elif _is_empty(out, key, kind):
        out.write(key, LaneValue(term, level))
        out.mutables[key] = replace(out.mutables[key], valid=mask)
    else:
        old = out.read(key).expr
        new = out.costed(combine(kind, old, term))
        new = new if mask is None else out.costed(tirx.Select(mask, new, old))
        out.write(key, LaneValue(new, level))


def _running(out: VectorEmitter, partial: PartialResult, term: ir.Expr) -> ir.Expr:
    """The running totals of the lanes, which go on from those of the last register."""
    key, kind, length = partial.mutable, partial.kind, partial.scan_length
    carry = None if _is_empty(out, key, kind) else out.read(key).expr
    out.cost += _SCAN_STEP_CYCLES * ((length - 1).bit_length() + (carry is not None))
    return vector.scan(kind, term, carry, partial.scan_span, length)


def close_partials(
    out: VectorEmitter, variable: ir.Var, partials: list[PartialResult], group: int, outer: LaneMap
) -> None:
    """Combine the partial results, and each run of `group` lanes, into `variable`."""
    kind, name = partials[0].kind, out.mutables[variable].name
    keys = [partial.mutable for partial in partials if not _is_empty(out, partial.mutable, kind)]
    if not keys:
        return
    first = out.mutables[keys[0]]
    if len(keys) == 1 and group > 1:
        values, mask = [first.value.expr], first.valid
    else:
        values, mask = [first.home.vector(out.read(key)) for key in keys], None
    while len(values) > 1:
        values = [*values[2:], out.costed(combine(kind, values[0], values[1]))]
    total = LaneValue(values[0], outer.level)
    spanning = outer.partials.get(variable)
    if spanning is not None:
        group = vector.lanes_of(values[0]) // outer.lanes
    if group > 1 or mask is not None:
        out.cost += _crossing_cycles(values[0], group)
        crossed = vector.reduce(kind, values[0], mask, group, out.span, outer.lanes)
        total = LaneValue(out.bind(name, crossed), outer.level)
    if spanning is not None:
        accumulate(out, spanning, total.expr, out.mutables[spanning.mutable].home)
        return
    if not _is_empty(out, variable, kind):
        both = combine(kind, *outer.vectors([out.read(variable), total]))
        total = LaneValue(out.costed(both), outer.level)
    out.write(variable, total)


def _crossing_cycles(value: ir.Expr, group: int) -> int:
    """The registers of `value` are combined first. Then a whole one, or a block, takes one step.

    One more step stands for spreading the result over the lanes again, as most kernels do.
    """
    lanes = min(vector.lanes_of(value), element_type(value).lanes)
    registers = vector.lanes_of(value) // lanes
    left, block = group // registers, lanes * BLOCK_BYTES // REGISTER_BYTES
    steps = left.bit_length() - 1 if left < block else (left // block).bit_length()
    return registers - 1 + _STEP_CYCLES * (1 + (1 if left == lanes else steps))
