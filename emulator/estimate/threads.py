"""SIMT functions without data, whose long loops run only some of their trips."""

from collections.abc import Iterator
from typing import Any

from ascend_lang.emulator.estimate.trips import may_skip
from ascend_lang.emulator.execution.simt.block import ThreadBlock
from ascend_lang.emulator.execution.simt.flow_graph import GraphBuilder
from ascend_lang.emulator.execution.simt.lanes import Lanes
from ascend_lang.emulator.execution.simt.task import SimtTask
from ascend_lang.emulator.ir import tree

_LOOP_STEPS = 512  # the basic blocks that the sample of a loop may take
_FEWEST_TRIPS = 4


class BlindThreads(SimtTask):
    has_data = False

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.counters: dict[tree.Loop, Iterator[int]] = {}  # the values left in each running loop
        self.has_skipped = False

    def record(self, logged: object) -> None:
        """Races are for a real run to find."""

    def trips(self, block: ThreadBlock, start: int, end: int) -> Iterator[int]:
        """The first, the last, and a run in the middle, in which the threads' cache stays warm."""
        assert self.meter is not None
        before, outer = block.steps, self.meter.weight
        yield start
        kept = max(_LOOP_STEPS // (block.steps - before), _FEWEST_TRIPS)
        if end - start <= 2 * kept:
            yield from range(start + 1, end)
            return
        first, self.has_skipped = (start + end - kept) // 2, True
        yield first - 1
        self.meter.weigh(outer * (end - start - 3) / kept)
        yield from range(first, first + kept)
        self.meter.weigh(outer)
        yield end - 1


class SamplingBuilder(GraphBuilder):
    """Each trip of a loop that may be sampled first takes its counter from `BlindThreads.trips`."""

    _function: tree.Function  # that the running statement is in

    def function_body(self, function: tree.Function, result: tree.Variable | None) -> None:
        outer, self._function = getattr(self, "_function", function), function
        super().function_body(function, result)
        self._function = outer

    def _loop(self, node: tree.Loop) -> None:
        nodes = tree.walk(node.bound) if node.bound else ()
        is_plain = not any(isinstance(x, tree.Call | tree.Conditional) for x in nodes)
        if not (is_plain and may_skip(node, self._function)):
            return super()._loop(node)
        assert node.counter is not None and node.bound is not None
        slot, limits = self.slots[node.counter], (self.value(node.counter), self.value(node.bound))

        def enter(block: Any) -> None:
            start, end = lanes = [limit(block) for limit in limits]
            is_shared = all(x.taint is None and not x.data.ndim for x in lanes)
            trips = block.task.trips(block, int(start.data), int(end.data)) if is_shared else ()
            block.task.counters[node] = iter(trips)

        def next_trip(block: Any) -> None:
            if (value := next(block.task.counters[node], None)) is not None:
                block.assign(slot, Lanes(block.variables[slot].data.dtype.type(value)))

        self._add(enter, node.location)
        body = len(self.graph.blocks) + 1  # after the basic block of the condition
        super()._loop(node)
        return self.graph.blocks[body].statements.insert(0, (next_trip, node.location))
