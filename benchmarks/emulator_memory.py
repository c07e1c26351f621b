"""The emulator's peak memory, against 4 times the tensors plus 300 MB.

    python -m benchmarks.emulator_memory

Each workload runs in a new process. The figure is all of that process: Python, TVM, the inputs.
"""

import multiprocessing
import resource
import sys

from benchmarks.measure import verdict
from benchmarks.workloads import ON_THE_CUBE, ON_THREADS, REGULAR, softmax_of

_MB = 1e6
_WORKLOADS = {
    **REGULAR,
    **ON_THREADS,
    **ON_THE_CUBE,
    "softmax 2000000x8, a million tiles": lambda: softmax_of(2_000_000, 8),
}


def _megabytes(name: str) -> tuple[float, float]:
    """The tensors' size, and the peak."""
    work = _WORKLOADS[name]()
    results = work.emulate()
    arrays = [*work.arguments, *(results if isinstance(results, tuple) else [results])]
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return sum(getattr(array, "nbytes", 0) for array in arrays) / _MB, peak / _MB


def main() -> None:
    print(f"{'MB':44} {'tensors':>7} {'peak':>6}")
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in _WORKLOADS:
            tensors, peak = pool.apply(_megabytes, (name,))
            print(
                f"{name:44} {tensors:7.0f} {peak:6.0f}  {verdict(peak, round(4 * tensors + 300))}",
                flush=True,
            )


if __name__ == "__main__":
    main()
