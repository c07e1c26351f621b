"""How the emulator's benchmarks take a time. It is always CPU time, and only ratios are quoted."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Comparison(NamedTuple):
    first: float  # seconds for the first call, which also parses and traces
    ours: float
    baseline: float

    @property
    def ratio(self) -> float:
        return self.ours / self.baseline


def cpu_seconds(run: Callable[[], object]) -> float:
    start = time.process_time()
    run()
    return time.process_time() - start


def compare(ours: Callable[[], object], baseline: Callable[[], object], repeat: int) -> Comparison:
    """Medians of runs taken in turn, so that a busy machine slows both sides alike."""
    first = cpu_seconds(ours)
    baseline()
    pairs = [(cpu_seconds(ours), cpu_seconds(baseline)) for _ in range(repeat)]
    return Comparison(first, *map(statistics.median, zip(*pairs, strict=True)))


def compare_apart(
    ours: Callable[[], object], baseline: Callable[[], object], repeat: int
) -> Comparison:
    """The least times, for a short baseline. After a larger job it would pay for new pages."""

    def least(run: Callable[[], object]) -> float:
        return min(cpu_seconds(run) for _ in range(repeat))

    return Comparison(cpu_seconds(ours), least(ours), least(baseline))


def verdict(value: float, limit: float) -> str:
    return f"{'held' if value <= limit else 'MISSED'} (at most {limit:g})"
