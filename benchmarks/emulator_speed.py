"""The emulator's CPU time, with every check on, over plain numpy's.

    python -m benchmarks.emulator_speed [--repeat 5] [--growth] [WORD]

Only workloads whose name holds WORD are run. `--growth` instead sets the time and the memory for
some rows against those for a tenth of them.
"""

import argparse
import tracemalloc
from functools import partial

from benchmarks.divergent import DIVERGENT
from benchmarks.measure import compare, verdict
from benchmarks.workloads import TARGETS, Workload, softmax_of

_MAX_GROWTH = 12


def speeds(word: str, repeat: int) -> None:
    divergent = {
        f"{name}, {rows} rows": (partial(make, rows), limit)
        for name, (make, rows, limit) in DIVERGENT.items()
    }
    print(f"{'CPU ms':44} {'first':>6} {'warm':>6} {'numpy':>6} {'ratio':>6}")
    for name, (make, limit) in (divergent | TARGETS).items():
        if word not in name:
            continue
        work = make()
        times = compare(work.emulate, work.compute, repeat)
        work.verify()
        fallbacks = len(work.kernel.profile(*work.arguments).fallbacks)
        columns = " ".join(f"{seconds * 1e3:6.1f}" for seconds in times)
        note = f", {fallbacks} fallbacks" * bool(fallbacks)
        print(
            f"{name:44} {columns} {times.ratio:6.1f}  {verdict(times.ratio, limit)}{note}",
            flush=True,
        )


def _peak_bytes(work: Workload) -> int:
    tracemalloc.start()
    work.emulate()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def growths(word: str, repeat: int) -> None:
    makers = {name: (make, rows // 4) for name, (make, rows, _) in DIVERGENT.items()}
    makers["softmax"] = partial(softmax_of, cols=4096), 1024
    print(f"{'Ten times the rows':44} {'time':>6} {'memory':>6}")
    for name, (make, rows) in makers.items():
        if word not in name:
            continue
        large, small = make(10 * rows), make(rows)
        time = compare(large.emulate, small.emulate, repeat).ratio
        memory = _peak_bytes(large) / _peak_bytes(small)
        held = verdict(max(time, memory), _MAX_GROWTH)
        print(f"{name:44} {time:6.1f} {memory:6.1f}  {held}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--growth", action="store_true")
    options = parser.parse_args()
    (growths if options.growth else speeds)(options.word, options.repeat)


if __name__ == "__main__":
    main()
