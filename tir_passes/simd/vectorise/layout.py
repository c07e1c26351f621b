"""How to lay a loop nest across the lanes: lane count, row width, most trips and unrolling."""

from collections.abc import Iterator
from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.tir_passes.analysis.accesses import Access, element_accesses, stored
from ascend_lang.tir_passes.analysis.dependence import SCAN
from ascend_lang.tir_passes.analysis.integers.affine import Affine, Atom
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.walk import scalar_bodies
from ascend_lang.tir_passes.ir import traverse
from ascend_lang.tir_passes.ir.buffers import UB, VARIABLE, loads_and_stores, scope_of, strides_of
from ascend_lang.tir_passes.ir.ops.checks import checks_in
from ascend_lang.tir_passes.ir.regions import PARALLEL, loop
from ascend_lang.tir_passes.ir.traverse import (
    collect,
    rewrite,
    statements,
    variables,
    visit,
    with_body,
)
from ascend_lang.tir_passes.ir.values import as_index, constant, element_type, known_int
from ascend_lang.tir_passes.loops.nests import is_parallel, parallel_loops, perfect_nest
from ascend_lang.tir_passes.simd.vectorise.lane_map import FEWEST_LANES, LANE, LaneMap
from ascend_lang.tir_passes.simd.weight import weight

FLATTENED = "flattened"  # annotates a loop that stands for two
COLUMNS_FIRST = "columns_first"  # and one that was moved outwards, to lie across the lanes
_ROW_REGISTERS = 8  # a row of up to this many registers is unrolled, and may then stay in them
_COLUMN_REGISTERS = 16  # the same for a column, which needs no other beside it to hide latency
_UNROLLED_WEIGHT = 48  # operations in the body of a loop that is unrolled
_MOST_WEIGHT = 256  # and of one that is unrolled to save loads
_WINDOW_ROWS = 8  # side by side, if neighbouring rows load the same elements
_MOST_ROW_CONSTANTS = 16  # registers
_SCAN_REGISTERS = 4
_TAPS = 4  # the trips of a loop that is short enough to be unrolled inside any other
_LEAST_FULL_REGISTERS = 6  # for each empty one that wider values leave in a loop's tail
_MOST_BOUNDED_TRIPS = 1 << 20  # a higher limit only reflects the range of a type


def _offsets(stmt: tirx.Stmt) -> Iterator[tuple[ir.Var, Affine]]:
    """The buffer and the flat offset of each access to the UB."""
    for buffer, node in loads_and_stores(stmt):
        if scope_of(buffer) == UB:
            yield buffer, Facts().offset(node.indices, strides_of(buffer))


def _used_as_values(stmt: tirx.Stmt) -> set[ir.Var]:
    """The variables that `stmt` uses outside indices."""
    found: set[ir.Var] = set()

    def on_loop(inner: tirx.For, visitor: Any) -> None:
        found.update(variables(inner.extent))
        visitor.visit(inner.body)

    visit(
        stmt,
        (tirx.For, on_loop),
        (ir.TensorLoad, lambda _load, _visitor: None),
        (tirx.BufferStore, lambda store, visitor: visitor.visit(store.value)),
        (ir.Var, lambda var, _visitor: found.add(var)),
    )
    return found


def is_streaming(head: tirx.For, in_groups: bool = False) -> bool:
    """Whether each access of `head` stays on one element or moves to the next.

    With `in_groups`, an index may also be one of a group of iterations, such as `j // 128`.
    """
    names = {bind.var for bind in collect(head.body, tirx.Bind)}

    def is_step(atom: Atom) -> bool:
        return not (in_groups and isinstance(atom.expr, tirx.FloorDiv))

    return all(
        offset.part(is_step).coefficient(head.loop_var) in (0, 1)
        and names.isdisjoint(offset.variables)
        for _, offset in _offsets(head.body)
    )


def flattened(head: tirx.For) -> tirx.For | None:
    """One loop for `head` and the loop inside it, if every access runs on from row to row.

    Its index runs past the end of the last axis, so only flat offsets keep their meaning.
    """
    nest = perfect_nest(head)
    if len(nest) < 2 or (width := known_int(nest[1].extent)) is None:
        return None
    row, column, body = head.loop_var, nest[1].loop_var, nest[1].body
    if _slides(head, column) and columns_first(head) is not None:  # that saves more
        return None
    if not _used_as_values(body).isdisjoint([row, column]):
        return None
    if any(traverse.uses(check, var) for check in checks_in(body) for var in (row, column)):
        return None
    for _, offset in _offsets(body):
        step = offset.coefficient(column)
        if step is None or offset.coefficient(row) != step * width:
            return None
    body = traverse.substitute(body, {row: as_index(0)})
    return loop(column, head.extent * max(width, 0), body, head.span, PARALLEL, **{FLATTENED: 1})


def natural_lanes(head: tirx.For) -> int:
    """As many lanes as one register holds of the widest type in `head`."""
    typed = collect(head.body, (ir.TensorLoad, tirx.Cast, tirx.Bind, tirx.BufferStore))
    exprs = [n.value if isinstance(n, tirx.Bind | tirx.BufferStore) else n for n in typed]
    counters = {inner.loop_var for inner in parallel_loops(head)}
    exprs += counters & _used_as_values(head)
    return max(FEWEST_LANES, min((element_type(expr).lanes for expr in exprs), default=0))


def registers_to_a_value(head: tirx.For, lanes: int, most: int | None) -> int:
    """How many registers of `lanes` a value should take, if `head` lies across the lanes.

    16-bit data goes through 32-bit arithmetic best 128 at a time. More lanes also share out the
    steps of a scan, and the loads of what an inner loop has once for each row.
    """
    if lanes != FEWEST_LANES or not _may_widen(head):
        return 1
    if SCAN in head.annotations:
        wanted = _SCAN_REGISTERS
    else:
        has_constants = any(_constants(inner, head.loop_var) for inner in parallel_loops(head.body))
        wanted = 2 if has_constants or _moves_halfwords(head) else 1
    needed = -(-most // lanes) if most else wanted
    while -needed % wanted * _LEAST_FULL_REGISTERS > needed:
        wanted //= 2
    return wanted


def _may_widen(head: tirx.For) -> bool:
    typed = collect(head.body, (ir.TensorLoad, tirx.Cast))
    return is_streaming(head, in_groups=True) and not any(
        element_type(node).is_wide for node in typed
    )


def _moves_halfwords(head: tirx.For) -> bool:
    moving = [b for b, offset in _offsets(head.body) if offset.coefficient(head.loop_var)]
    return any(element_type(buffer).lanes == 2 * FEWEST_LANES for buffer in moving)


def _constants(head: tirx.For, other: ir.Var) -> int:
    """How many different loads of `head` move with its counter, and not with `other`."""
    stores = stored(head)
    return len(
        {
            (buffer, offset.constant)
            for buffer, offset in _offsets(head.body)
            if head.loop_var in offset.variables and other not in offset.variables
            if buffer not in stores
        }
    )


def _slides(rows: tirx.For, columns: ir.Var) -> bool:
    """Whether a row loads what the next one does too, as `x[i, j] + x[i + 1, j]` does."""
    stores = stored(rows)
    loads = {
        (b, at) for b, at in _offsets(rows.body) if b not in stores and columns in at.variables
    }
    steps = ((buffer, at, at.coefficient(rows.loop_var)) for buffer, at in loads)
    return any(step and (buffer, at + step) in loads for buffer, at, step in steps)


def columns_first(head: tirx.For) -> tirx.For | None:
    """A nest over long rows with its loops swapped, if the rows can then share loads."""
    nest = perfect_nest(head)
    if len(nest) != 2 or not is_streaming(columns := nest[1]):
        return None
    rows, length = with_body(head, columns.body), known_int(columns.extent) or 0
    slides = _slides(rows, columns.loop_var)
    is_unrolled = length <= FEWEST_LANES * unroll_limit(columns.body, 1)  # and so they stay loaded
    is_short = length < FEWEST_LANES if slides else is_unrolled or length < 2 * FEWEST_LANES
    if is_short or known_int(head.extent) is None:
        return None
    inner, own_variables = collect(columns.body, tirx.For), traverse.defined_variables(columns)
    if not all(is_parallel(each) and 0 < (known_int(each.extent) or 0) <= _TAPS for each in inner):
        return None
    if any(scope_of(buffer) != UB and buffer not in own_variables for buffer in stored(columns)):
        return None
    weights, own = _constants(columns, head.loop_var), _constants(rows, columns.loop_var)
    weights += slides
    if not weights or (weights < own and own * int(head.extent) > _MOST_ROW_CONSTANTS):
        return None
    return traverse.annotated(with_body(columns, rows), {COLUMNS_FIRST: 1})


def _row_loops(head: tirx.For) -> list[tirx.For]:
    return [inner for inner in parallel_loops(head) if not parallel_loops(inner.body)]


def _longest_row(head: tirx.For, lanes: int, mapping: LaneMap) -> int:
    limits = [most_trips(inner, mapping) for inner in _row_loops(head)]
    return max(lanes if most is None else min(most, lanes) for most in limits)


def _power_of_two(count: int) -> int:
    return 1 << max(count - 1, 0).bit_length()


def row_widths(head: tirx.For, lanes: int, mapping: LaneMap) -> list[int]:
    """The row widths worth trying when `head` itself lies across the lanes.

    At the width of a 32-byte block, a row takes several registers, and each has a part of 8 rows.
    """
    longest, streams = _longest_row(head, lanes, mapping), all(map(is_streaming, _row_loops(head)))
    width, block = _power_of_two(longest), lanes * BLOCK_BYTES // REGISTER_BYTES
    blocks = [block] if streams and block < longest < lanes else []
    if width == lanes:
        return blocks if streams else [1]
    return sorted({1, *blocks, width}, reverse=True)


def doubled_widths(head: tirx.For, lanes: int, mapping: LaneMap) -> list[int]:
    """The row widths worth trying with twice the lanes, which short rows of 16-bit data fill."""
    rows, width = _row_loops(head), _power_of_two(_longest_row(head, 2 * lanes, mapping))
    if lanes != FEWEST_LANES or not 1 < width <= lanes or any(SCAN in r.annotations for r in rows):
        return []
    return [width] if all(map(_may_widen, rows)) and any(map(_moves_halfwords, rows)) else []


def most_trips(head: tirx.For, mapping: LaneMap, given: int | None = None) -> int | None:
    """A limit on the extent of `head`: its own, a `given` one, or that of an axis it walks."""
    return trip_limit(head, mapping, given)[0]


def trip_limit(
    head: tirx.For, mapping: LaneMap, given: int | None
) -> tuple[int | None, Access | None]:
    """`most_trips`, and the access that sets it, if one does."""
    own = mapping.facts.highest(mapping.facts.exact(head.extent, mapping.counters))
    limits = [*_axis_limits(head, mapping), (own if given is None else min(own, given), None)]
    most, access = min(limits, key=lambda limit: limit[0])
    return (most, access) if most <= _MOST_BOUNDED_TRIPS else (None, None)


def _axis_limits(head: tirx.For, mapping: LaneMap) -> Iterator[tuple[int, Access]]:
    """Trip counts that `head` cannot exceed, each with the access that would leave its tile."""
    if known_int(head.extent) is not None:
        return
    inner = traverse.defined_variables(head) - {each.loop_var for each in collect(head, tirx.For)}
    for access in element_accesses(head):
        buffer = access.buffer
        is_certain = all((known_int(each.extent) or 0) > 0 for each in access.loops[1:])
        if not access.loops or not is_certain or access.guards or scope_of(buffer) != UB:
            continue
        offset = mapping.facts.offset(access.indices, strides_of(buffer))
        step = offset.coefficient(head.loop_var)
        if not step or any(var in inner or tirx.is_buffer_var(var) for var in offset.variables):
            continue
        elements = int(buffer.shape[0]) * int(strides_of(buffer)[0])
        yield -(-elements // abs(step)), access
        if not head.annotations.get(FLATTENED):
            for index, extent in zip(access.indices, buffer.shape, strict=True):
                if along := Facts().affine(index).coefficient(head.loop_var):
                    yield -(-int(extent) // abs(along)), access


def unroll_limit(body: tirx.Stmt, registers: int) -> int:
    """The most chunks that are unrolled whole, if each value takes `registers` registers."""
    return min(_UNROLLED_WEIGHT // max(1, weight(body)), _ROW_REGISTERS) // registers


def unroll_factor(head: tirx.For, chunks: int | None, mapping: LaneMap, reduces: bool) -> int:
    """How many chunks of `head` to emit side by side. `mapping` is that of its body."""
    if collect(head.body, tirx.For) or SCAN in head.annotations:
        return 1
    registers = max(1, mapping.lanes // natural_lanes(head))
    if chunks is not None and chunks <= unroll_limit(head.body, registers):
        return max(chunks, 1)
    # A few rows are unrolled inside a loop over columns, so that their constants can leave it, and
    # their values can stay in registers from one pass to the next.
    across = [var for var, at in mapping.counters.items() if LANE in at.variables]
    if chunks and across and head.loop_var not in across:
        constants, size = _constants(head, across[0]), weight(head.body) * registers
        fits = (
            0 < constants * chunks <= _MOST_ROW_CONSTANTS or chunks * registers <= _COLUMN_REGISTERS
        )
        if fits and size * chunks <= _MOST_WEIGHT:
            return chunks
        if _slides(head, across[0]):
            return max(min(chunks, _WINDOW_ROWS, 2 * _MOST_WEIGHT // size), 1)
    room = _UNROLLED_WEIGHT // max(1, weight(head.body) * registers)
    # Several accumulators hide the latency of the one instruction that each depends on.
    most = min(4 // registers, room // 3) if reduces else 1
    even = (n for n in range(most, 1, -1) if chunks is None or chunks % n == 0)
    return next(even, min(max(most, 1), 2))


def trip_limits(body: tirx.Stmt, facts: Facts) -> dict[ir.Var, int]:
    """By counter, for the loops whose extent is not a constant."""
    if all(known_int(loop.extent) is not None for loop in collect(body, tirx.For)):
        return {}
    ranges: dict[ir.Var, tuple[int, int]] = {}  # of all that is assigned to each variable
    for stmt, known in _with_facts(body, facts):
        if isinstance(stmt, tirx.BufferStore) and _is_integer_variable(stmt.buffer):
            ends = (*known.extremes(stmt.value), *ranges.get(stmt.buffer, ()))
            ranges[stmt.buffer] = min(ends), max(ends)

    def clamped(load: ir.TensorLoad) -> ir.Expr:
        if load.source not in ranges:
            return load
        low, high = (constant(end, element_type(load)) for end in ranges[load.source])
        return tirx.Min(tirx.Max(load, low), high)

    places = _with_facts(rewrite(body, (ir.TensorLoad, clamped)), facts)
    return {s.loop_var: known.highest(s.extent) for s, known in places if isinstance(s, tirx.For)}


def _is_integer_variable(buffer: ir.Var) -> bool:
    is_scalar = scope_of(buffer) == VARIABLE and buffer.dtype.lanes == 1
    return is_scalar and element_type(buffer).is_integer


def _with_facts(body: tirx.Stmt, facts: Facts) -> Iterator[tuple[tirx.Stmt, Facts]]:
    for stmt in statements(body):
        yield stmt, facts
        for inner, known in scalar_bodies(stmt, facts):
            yield from _with_facts(inner, known)
