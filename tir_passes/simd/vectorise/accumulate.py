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
from ascend_lang.tir_passes.simd.vectorise.emitter import VariableState, VectorEmitter
from ascend_lang.tir_passes.simd.vectorise.lane_map import LaneMap, LaneValue, PartialResult

_SHUFFLE_CYCLES = 4
_ONE_STEP_GROUPS = (8, 64, 128, 256)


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
        out.write(key, LaneValue(_running(out, partial, term, mapping), level))
    elif _is_empty(out, key, kind):
        out.write(key, LaneValue(term, level))
        out.mutables[key] = replace(out.mutables[key], valid=mask)
    else:
        old = out.read(key).expr
        new = out.costed(combine(kind, old, term))
        new = new if mask is None else out.costed(tirx.Select(mask, new, old))
        out.write(key, LaneValue(new, level))


def _running(
    out: VectorEmitter, partial: PartialResult, term: ir.Expr, mapping: LaneMap
) -> ir.Expr:
    """An inclusive scan of the lanes (Hillis-Steele), combined with the last register's total."""
    name, lanes = out.mutables[partial.mutable].name, mapping.lane_numbers()
    last = mapping.splat(partial.scan_span - 1)
    running, distance = out.bind(name, term), 1
    while distance < partial.scan_length:
        sources = tirx.Ramp(as_index(mapping.lanes - distance), as_index(1), mapping.lanes)
        earlier = out.costed(vector.shuffle(running, sources), _SHUFFLE_CYCLES + 2)
        is_first = tirx.LT(tirx.BitwiseAnd(lanes, last), mapping.splat(distance))
        step = tirx.Select(is_first, running, combine(partial.kind, earlier, running))
        running, distance = out.bind(name, step), 2 * distance
    if _is_empty(out, partial.mutable, partial.kind):
        return running
    carry = vector.shuffle(out.read(partial.mutable).expr, tirx.BitwiseOr(lanes, last))
    return combine(partial.kind, out.costed(carry, _SHUFFLE_CYCLES + 1), running)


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
    if group > 1:
        cycles = 2 if group in _ONE_STEP_GROUPS else 2 * (group.bit_length() - 1)
        crossed = out.costed(vector.reduce(kind, values[0], mask, group, out.span), cycles)
        total = LaneValue(out.bind(name, crossed), outer.level)
    if not _is_empty(out, variable, kind):
        both = combine(kind, *outer.vectors([out.read(variable), total]))
        total = LaneValue(out.costed(both), outer.level)
    out.write(variable, total)
