"""Sorting with `Sort32`, which sorts runs of 32, and `MrgSort`, which merges up to four runs.

Both order *records* of a float32 score and an index, highest score first, and keep ties in order.
An integer too long for a score is sorted by one group of its bits after another, lowest first.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import NamedTuple

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import F32, S32, U16, U32
from ascend_lang.integers import cdiv
from ascend_lang.tir_passes.ir.buffers import LOCAL, UB, declare_view, new_buffer
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.ops.maths import maths_call
from ascend_lang.tir_passes.ir.regions import loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import INDEX, as_index, constant, converted
from ascend_lang.tir_passes.loops.nests import without_single_trips
from ascend_lang.tir_passes.loops.sorting.lines import Line, Lines

RUN = 32  # the records that one repeat of `Sort32` sorts
_MOST_REPEATS, _WAYS, _LONGEST_LIST = 255, 4, 4095
_WORDS = 2  # in a record
_SCORE_BITS = 24  # a float32 holds any integer of this many bits
_NAN, _MINUS_ZERO, _MINUS_INFINITY = (constant(n << 16, U32) for n in (0x7FC0, 0x8000, 0xFF80))

# From the cycle model: for each record as it is scored and sorted, or merged; and for each call.
_SORT_CYCLES, _MERGE_CYCLES, _CALL_CYCLES = 0.65, 1, 40


class Step(NamedTuple):
    stmt: tirx.Stmt
    is_vector: bool  # it belongs in a SIMD region, and not in scalar code


class _Merges(NamedTuple):
    """Merges of one shape, side by side in a line. All distances count records."""

    start: int
    repeats: int
    stride: int
    lists: list[tuple[int, int]]  # each one's distance from the merge's start, and its length


class _Buffer(NamedTuple):
    words: ir.Var
    floats: ir.Var  # a view, since the instructions take a tensor of scores


@dataclass(frozen=True)
class RecordSort:
    """Needs: the number of lines is known, and no result overlaps the input."""

    lines: Lines

    @property
    def _pitch(self) -> int:
        """Each line is padded to whole runs, with scores that come last."""
        return cdiv(self.lines.longest, RUN) * RUN

    @property
    def _is_mirrored(self) -> bool:
        """Negating float32 would not put NaN last. To ascend, reverse the input and the result."""
        return self.lines.src.element is F32 and not self.lines.op.descending

    @property
    def _passes(self) -> int:
        element = self.lines.src.element
        return 1 if element.is_float else cdiv(element.bits, _SCORE_BITS)

    def cycles(self) -> float:
        """A rough estimate. It is infinite for lines that are too long to merge."""
        merges = [each for n in range(self._passes) for level in self._levels(n) for each in level]
        if any(len(each.lists) > _WAYS for each in merges):
            return float("inf")
        per_line = self._passes * self._pitch * _SORT_CYCLES
        for each in merges:
            records = sum(length for _, length in each.lists)
            per_line += each.repeats * (records * _MERGE_CYCLES + _CALL_CYCLES)
        return self.lines.count * per_line + (3 * self._passes + 2) * _CALL_CYCLES

    def steps(self) -> Iterator[Step]:
        lines, span, buffers = self.lines, self.lines.op.span, []
        for role in ("records", "merged"):
            name, shape = f"{lines.op.src.source.name}_{role}", [_WORDS * lines.count * self._pitch]
            words = new_buffer(name, shape, U32.name, UB, span)
            floats = new_buffer(f"{name}_as_floats", shape, F32.name, UB, span)
            yield Step(lines.allocated(words), True)
            yield Step(declare_view(floats, words, span), True)
            buffers.append(_Buffer(words, floats))
        current, spare = buffers
        for number in range(self._passes):
            yield Step(lines.each(self._pitch, partial(self._scored, number, current, spare)), True)
            yield Step(self._sort_runs(spare, current), False)
            for level in self._levels(number):
                yield Step(self._merge(level, current, spare), False)
                current, spare = spare, current

        def result(line: Line, rank: ir.Expr) -> tirx.Stmt:
            return lines.result(line, rank, self._index(current, line, self._mirror(rank)))

        yield Step(lines.each(lines.wanted, result), True)

    def _mirror(self, at: ir.Expr) -> ir.Expr:
        return self.lines.length - 1 - at if self._is_mirrored else at

    def _index(self, records: _Buffer, line: Line, at: ir.Expr) -> ir.Expr:
        number = self.lines.number(line) * self._pitch + at
        return converted(records.words[_WORDS * number + 1], S32)

    def _scored(self, number: int, old: _Buffer, new: _Buffer, line: Line, j: ir.Expr) -> tirx.Stmt:
        """Prepare pass `number`. `Sort32` takes all the scores, and apart from them the indices."""
        lines, span, at = self.lines, self.lines.op.span, self.lines.number(line) * self._pitch + j

        def entry(score: ir.Expr, index: ir.Expr) -> tirx.Stmt:
            places = ((score, at), (converted(index, U32), lines.count * self._pitch + at))
            return sequence(tirx.BufferStore(new.words, word, [to], span) for word, to in places)

        position = self._index(old, line, j) if number else self._mirror(j)
        steps: list[tirx.Stmt] = []
        score = self._score(number, lines.element(steps, line, position))
        real = sequence([*steps, entry(score, position)])
        if isinstance(lines.length, tirx.IntImm) and lines.longest == self._pitch:
            return real
        return tirx.IfThenElse(j < lines.length, real, entry(_MINUS_INFINITY, j), span)

    def _score(self, number: int, value: ir.Expr) -> ir.Expr:
        """Its bits. The instructions see only one kind of NaN, and no -0.0."""
        lines = self.lines
        if lines.src.element is F32:
            bits = maths_call("reinterpret", value, dtype=U32.name)
            bits = tirx.Select(tirx.EQ(bits, _MINUS_ZERO), constant(0, U32), bits)
            return tirx.Select(tirx.NE(value, value), _NAN, bits)
        # The keys of narrower floats do not differ in their lowest bits alone.
        shift = S32.bits - _SCORE_BITS if lines.is_float else number * _SCORE_BITS
        digits = converted(lines.key(value) >> constant(shift, lines.key_type), S32)
        if number < self._passes - 1:
            digits &= (1 << _SCORE_BITS) - 1
        return maths_call("reinterpret", converted(digits, F32), dtype=U32.name)

    def _sort_runs(self, scored: _Buffer, records: _Buffer) -> tirx.Stmt:
        total, calls = self.lines.count * self._pitch, []
        for start in range(0, total, _MOST_REPEATS * RUN):
            operands = [
                lowered.tensor(records.floats, _WORDS * start),
                lowered.tensor(scored.floats, start),
                lowered.tensor(scored.words, total + start),
                min(_MOST_REPEATS, (total - start) // RUN),
            ]
            calls.append(lowered.api_stmt(lowered.SORT_RUNS, (), operands, self.lines.op.span))
        return sequence(calls)

    def _levels(self, number: int) -> Iterator[list[_Merges]]:
        """The rounds of merges in pass `number`. The last pass merges only what may be wanted."""
        is_cut = number == self._passes - 1 and not self._is_mirrored
        needed, run = self.lines.most_wanted if is_cut else self.lines.longest, RUN
        while run < self._pitch:
            stride = _WAYS * run
            whole, left = divmod(self._pitch, stride)
            yield [
                _Merges(start, repeats, stride, _lists(size, run, needed))
                for start, repeats, size in ((0, whole, stride), (whole * stride, 1, left))
                if repeats and size
            ]
            run = stride

    def _merge(self, level: list[_Merges], src: _Buffer, dst: _Buffer) -> tirx.Stmt:
        span, row, setup, calls = self.lines.op.span, ir.Var("line", INDEX), [], []
        for start, repeats, stride, lists in level:
            group = ir.Var("group", INDEX)
            at = _WORDS * (row * self._pitch + group * stride + start)
            lengths = new_buffer("lengths", [_WAYS], U16.name, LOCAL, span)
            setup.append(tirx.AllocBuffer(lengths, span=span))
            sources = []
            for k, (distance, length) in enumerate([*lists, *[(0, 0)] * (_WAYS - len(lists))]):
                setup.append(tirx.BufferStore(lengths, constant(length, U16), [as_index(k)], span))
                sources.append(lowered.tensor(src.floats, at + _WORDS * distance))
            valid = (1 << len(lists)) - 1
            operands = [
                lowered.tensor(dst.floats, at),
                lowered.struct(f"MrgSortSrcList<{F32.c_name}>", sources),
                lowered.struct("MrgSort4Info", [lowered.pointer(lengths), False, valid, 1]),
            ]
            call = lowered.api_stmt(lowered.MERGE_RUNS, (), operands, span)
            calls.append(loop(group, repeats, call, span))
        loops = loop(row, self.lines.count, sequence(calls), span)
        return sequence([*setup, without_single_trips(loops)])


def _lists(size: int, run: int, needed: int) -> list[tuple[int, int]]:
    """The lists that merge the first `needed` of each run in `size` records.

    A merge takes two lists or more, of a limited length. So a run may be given as several.
    """
    lists: list[tuple[int, int]] = []
    for start in range(0, size, run):
        length = min(run, size - start, needed if size > run else max(needed, 2))
        count = max(cdiv(length, _LONGEST_LIST), 1 if size > run else 2)
        lengths = [(length + k) // count for k in range(count)]
        lists += zip(accumulate(lengths, initial=start), lengths, strict=False)
    return lists
