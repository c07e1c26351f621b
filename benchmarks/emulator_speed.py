"""The emulator's CPU time, with every check on, over plain numpy's.

    python -m benchmarks.emulator_speed [--repeat 5] [WORD]

Only workloads whose name holds WORD are run.
"""

import argparse

from benchmarks.measure import compare, verdict
from benchmarks.workloads import TARGETS, softmax_of

_MAX_GROWTH = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()

    print(f"{'CPU ms':44} {'first':>6} {'warm':>6} {'numpy':>6} {'ratio':>6}")
    for name, (make, limit) in TARGETS.items():
        if options.word not in name:
            continue
        work = make()
        times = compare(work.emulate, work.compute, options.repeat)
        work.verify()
        fallbacks = len(work.kernel.profile(*work.arguments).fallbacks)
        columns = " ".join(f"{seconds * 1e3:6.1f}" for seconds in times)
        note = f", {fallbacks} fallbacks" * bool(fallbacks)
        print(
            f"{name:44} {columns} {times.ratio:6.1f}  {verdict(times.ratio, limit)}{note}",
            flush=True,
        )

    if not options.word:
        large, small = softmax_of(10240, 4096), softmax_of(1024, 4096)
        growth = compare(large.emulate, small.emulate, options.repeat).ratio
        print(
            f"ten times the rows takes {growth:.1f} times as long: {verdict(growth, _MAX_GROWTH)}"
        )


if __name__ == "__main__":
    main()
