"""Merge sort, in which each element finds its own place, so that all can move at once.

Sorted runs are merged in pairs. An element's place in the merged run is its place in its own run,
plus the number of the other run's elements that come before it. A binary search finds that number.
Only positions move, so the scratch is 4 bytes for each element, whatever its type.
"""

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import S32, U16
from ascend_lang.tir_passes.ir.buffers import VARIABLE, assign, new_buffer
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import INDEX, as_index, converted
from ascend_lang.tir_passes.loops.sorting.lines import Line, Lines

_PROBE_CYCLES = 45  # one step of a register's searches, which waits for two gathers in a row


def merge_cycles(lines: Lines) -> float:
    """Infinite if a position does not fit 16 bits. Scratch for such a line would not fit the UB."""
    if lines.longest > U16.highest:
        return float("inf")
    levels = _levels(lines)
    return lines.registers * levels * (levels + 5) / 2 * _PROBE_CYCLES


def _levels(lines: Lines) -> int:
    return (lines.longest - 1).bit_length()


def merge_sort(lines: Lines) -> tirx.Stmt:
    order, merged = (lines.scratch(role, lines.longest, U16) for role in ("order", "merged"))
    level = ir.Var("level", INDEX)

    def copy_back(line: Line, j: ir.Expr) -> tirx.Stmt:
        return lines.store(order, line, j, merged[lines.number(line), j])

    def result(line: Line, rank: ir.Expr) -> tirx.Stmt:
        return lines.result(line, rank, order[lines.number(line), rank])

    merge = lines.each(lines.length, lambda line, j: _move(lines, order, merged, level, line, j))
    one_level = sequence([merge, lines.each(lines.length, copy_back)])
    return sequence([
        lines.allocated(order, merged),
        lines.each(lines.length, lambda line, j: lines.store(order, line, j, j)),
        loop(level, _levels(lines), one_level, lines.op.span),
        lines.each(lines.wanted, result),
    ])  # fmt: skip


def _move(
    lines: Lines, order: ir.Var, merged: ir.Var, level: ir.Var, line: Line, j: ir.Expr
) -> tirx.Stmt:
    """Move entry `j` of `order`, whose runs have `2 ** level` entries, to its place in `merged`."""
    span, run = lines.op.span, as_index(1) << level
    steps: list[tirx.Stmt] = []
    search: list[tirx.Stmt] = []

    def position(at: ir.Expr) -> ir.Expr:
        return converted(order[lines.number(line), at], S32)

    own = lines.named(steps, "own", position(j))
    key = lines.named(steps, "key", lines.key(lines.element(steps, line, own)))
    other_run = lines.named(steps, "other_run", (j ^ run) & -run)
    ahead = new_buffer("ahead", [1], INDEX, VARIABLE, span)
    steps += [tirx.AllocBuffer(ahead, span=span), assign(ahead, as_index(0), span)]

    # There are `run + 1` possible answers, so the strides are run / 2, ..., 2, 1, and 1 again.
    probe = ir.Var("probe", INDEX)
    more = lines.named(search, "more", ahead[0] + (((run - 1) >> (probe + 1)) + 1))
    last = lines.named(search, "last", other_run + more - 1)
    rival = lines.named(search, "rival", position(tirx.Min(last, lines.length - 1)))
    rival_key = lines.named(search, "rival_key", lines.key(lines.element(search, line, rival)))
    is_ahead = tirx.Or(rival_key > key, tirx.And(tirx.EQ(rival_key, key), rival < own))
    chosen = tirx.Select(tirx.And(last < lines.length, is_ahead), more, ahead[0])
    steps.append(loop(probe, level + 1, sequence([*search, assign(ahead, chosen, span)]), span))
    return sequence([*steps, lines.store(merged, line, (j & ~run) + ahead[0], own)])
