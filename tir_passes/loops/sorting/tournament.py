"""The first few elements of each line, by a tournament.

A line's elements are the leaves of a tree. Each node holds the key and position of the best leaf
below it, so the root has the first result. For each further result, only the nodes above the last
winner play again. The input is never changed: a leaf is out unless it comes after that winner.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tvm import ir, tirx

from ascend_lang.hardware.dtypes import F32, S32
from ascend_lang.integers import cdiv
from ascend_lang.tir_passes.ir.buffers import UB, assign
from ascend_lang.tir_passes.ir.regions import PARALLEL, loop
from ascend_lang.tir_passes.ir.traverse import sequence
from ascend_lang.tir_passes.ir.values import INDEX, as_index, constant, known_int
from ascend_lang.tir_passes.loops.reductions import Accumulator
from ascend_lang.tir_passes.loops.sorting.lines import Line, Lines

_NOBODY = constant(S32.highest, S32)  # the position in a node whose leaves are all out
_NARROW, _WIDE = 8, S32.lanes  # children of a node: a block's worth of keys, or a register's
_FEW_LINES = 4  # with fewer, wide nodes fill the lanes better
_FEW_MATCHES = 16  # with fewer at once, the lanes or threads share out the children instead

# From the cycle model: for each register of leaves; and for each level in each further round.
_LEAF_CYCLES, _REPLAY_CYCLES, _REPLAY_CYCLES_PER_LINE = 8, 60, 0.5

# Gives the key and position of one child of a node. It adds the names that it binds to the list.
_Child = Callable[[list[tirx.Stmt], ir.Var], tuple[ir.Expr, ir.Expr]]


@dataclass(frozen=True)
class _Level:
    nodes: int
    children: int  # of each node, on the level below
    leaves: int  # below each node
    keys: ir.Var
    positions: ir.Var


def _levels(lines: Lines) -> list[_Level]:
    """From just above the leaves to the root."""
    most = _WIDE if lines.count < _FEW_LINES and lines.scratch_scope == UB else _NARROW
    levels: list[_Level] = []
    nodes, leaves = lines.longest, 1
    while nodes > 1 or not levels:
        children = min(nodes, most)
        nodes, leaves = cdiv(nodes, children), leaves * children
        keys = lines.scratch(f"keys{len(levels)}", nodes, lines.key_type)
        positions = lines.scratch(f"positions{len(levels)}", nodes, S32)
        levels.append(_Level(nodes, children, leaves, keys, positions))
    return levels


def tournament_cycles(lines: Lines) -> float:
    each_round = len(_levels(lines)) * (_REPLAY_CYCLES + _REPLAY_CYCLES_PER_LINE * lines.count)
    return lines.registers * _LEAF_CYCLES + lines.most_wanted * each_round


def tournament(lines: Lines) -> tirx.Stmt:
    return _Tree(lines, _levels(lines)).results()


@dataclass(frozen=True)
class _Tree:
    lines: Lines
    levels: list[_Level]

    def results(self) -> tirx.Stmt:
        lines, span, taken = self.lines, self.lines.op.span, ir.Var("taken", INDEX)
        scratch = [buffer for level in self.levels for buffer in (level.keys, level.positions)]
        first = [
            lines.each(level.nodes, partial(self._match, height, False))
            for height, level in enumerate(self.levels)
        ]
        further = [lines.each(1, partial(self._replay, h)) for h in range(len(self.levels))]
        rest = loop(taken, lines.wanted - 1, sequence([*further, self._result(taken + 1)]), span)
        rounds = sequence([*first, self._result(as_index(0)), rest])
        if known_int(lines.wanted) is None:
            rounds = tirx.IfThenElse(lines.wanted > 0, rounds, None, span)
        return sequence([lines.allocated(*scratch), rounds])

    @property
    def _any_key_is_real(self) -> bool:
        """Whether even the lowest key may be a leaf's, so that only `_NOBODY` tells them apart."""
        return self.lines.key_type is self.lines.src.element

    def _winner(self, line: Line) -> tuple[ir.Expr, ir.Expr]:
        root, row = self.levels[-1], self.lines.number(line)
        return root.keys[row, 0], root.positions[row, 0]

    def _result(self, rank: ir.Expr) -> tirx.Stmt:
        lines = self.lines
        return lines.each(1, lambda line, _: lines.result(line, rank, self._winner(line)[1]))

    def _replay(self, height: int, line: Line, node: ir.Expr) -> tirx.Stmt:
        """Play the node above the last winner again. `node` is 0, which is right for the root."""
        steps: list[tirx.Stmt] = []
        if (level := self.levels[height]).nodes > 1:
            node = self.lines.named(steps, "node", self._winner(line)[1] // level.leaves)
        return sequence([*steps, self._match(height, True, line, node)])

    def _match(self, height: int, is_replay: bool, line: Line, node: ir.Expr) -> tirx.Stmt:
        """Give a node the best of its children."""
        lines, level, row = self.lines, self.levels[height], self.lines.number(line)
        below = self.levels[height - 1] if height else None
        count = as_index(below.nodes) if below else lines.length
        is_full = known_int(count) == level.nodes * level.children
        are_few = lines.count * (1 if is_replay else level.nodes) < _FEW_MATCHES
        is_shared = lines.scratch_scope == UB and (are_few or level.children > _NARROW)
        has_every_leaf = is_full and not (below or is_replay)
        if has_every_leaf and lines.is_float and lines.op.descending and not is_shared:
            return self._largest_float(line, node)
        lowest = constant(lines.key_type.lowest, lines.key_type)
        start: list[tirx.Stmt] = []
        if drops_leaves := is_replay and not below:
            named = zip(("last_key", "last"), self._winner(line), strict=True)
            last_key, last = (lines.named(start, *each) for each in named)

        def child(steps: list[tirx.Stmt], number: ir.Var) -> tuple[ir.Expr, ir.Expr]:
            def only_if(condition: ir.Expr) -> tuple[ir.Expr, ir.Expr]:
                kept = lines.named(steps, "key", tirx.Select(condition, key, lowest))
                if not self._any_key_is_real:  # the lowest key then says enough
                    return kept, position
                return kept, tirx.Select(condition, position, _NOBODY)

            at = node * level.children + number
            safe = at if is_full else tirx.Min(at, count - 1)
            key = below.keys[row, safe] if below else lines.key(lines.element(steps, line, safe))
            position = lines.named(steps, "position", below.positions[row, safe]) if below else at
            key = lines.named(steps, "key", key)
            if not is_full:
                key, position = only_if(at < count)
            if not drops_leaves:
                return key, position
            is_later = tirx.Select(at > last, key <= last_key, key < last_key)
            return only_if(lines.named(steps, "is_later", is_later))

        best = Accumulator.new("best", "max", lines.key_type, lines.op.span)
        first = Accumulator.new("first", "min", S32, lines.op.span)
        compare = self._all_at_once if is_shared else self._in_turn
        return sequence([
            *start, best.start(), first.start(), compare(level.children, child, best, first),
            lines.store(level.keys, line, node, best.value),
            lines.store(level.positions, line, node, first.value),
        ])  # fmt: skip

    def _largest_float(self, line: Line, node: ir.Expr) -> tirx.Stmt:
        """The commonest first match, in half the work: `max` orders floats as their keys would."""
        lines, level, span = self.lines, self.levels[0], self.lines.op.span
        best = Accumulator.new("best", "max", F32, span)
        first = Accumulator.new("first", "sum", S32, span)  # for its start at 0
        steps: list[tirx.Stmt] = []
        number, start = ir.Var("child", INDEX), node * level.children
        value = lines.element(steps, line, start + number)
        stays = tirx.Or(value <= best.value, tirx.NE(best.value, best.value))
        steps += [assign(first.variable, tirx.Select(stays, first.value, number), span)]
        return sequence([
            best.start(), first.start(),
            loop(number, level.children, sequence([*steps, best.take(value)]), span),
            lines.store(level.keys, line, node, lines.key(best.value)),
            lines.store(level.positions, line, node, start + first.value),
        ])  # fmt: skip

    def _in_turn(
        self, count: int, child: _Child, best: Accumulator, first: Accumulator
    ) -> tirx.Stmt:
        """One lane or thread goes through the children of a node."""
        span, number = self.lines.op.span, ir.Var("child", INDEX)
        steps: list[tirx.Stmt] = []
        key, position = child(steps, number)
        wins = key > best.value
        if self._any_key_is_real:
            wins = tirx.Or(wins, tirx.EQ(first.value, _NOBODY))
        steps += [assign(first.variable, tirx.Select(wins, position, first.value), span)]
        return loop(number, count, sequence([*steps, best.take(key)]), span)

    def _all_at_once(
        self, count: int, child: _Child, best: Accumulator, first: Accumulator
    ) -> tirx.Stmt:
        """Lanes or threads share the children. They find the best key, and then its position."""
        loops = []
        for total in (best, first):
            steps: list[tirx.Stmt] = []
            key, position = child(steps, number := ir.Var("child", INDEX))
            if_best = tirx.Select(tirx.EQ(key, best.value), position, _NOBODY)
            body = sequence([*steps, total.take(key if total is best else if_best)])
            loops.append(loop(number, count, body, self.lines.op.span, PARALLEL))
        return sequence(loops)
