"""The emulator's CPU time, with every check on, over plain numpy's.

    python -m benchmarks.emulator_speed [--repeat 5] [--growth] [WORD]

Only the tables whose name holds WORD are run: divergent, regular, threads, cube, faults, import.
`--growth` instead sets the time and the memory for some rows against those for a tenth of them.
"""

import argparse
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial

from ascend_lang import emulator
from ascend_lang.runtime.kernel import internals
from benchmarks import plain_kernels
from benchmarks.divergent import DIVERGENT, ragged_exp
from benchmarks.measure import compare, compare_apart, verdict
from benchmarks.workloads import ON_THE_CUBE, ON_THREADS, REGULAR, Workload, softmax_of

_MAX_GROWTH = 12
_MAX_MEDIAN, _MAX_WORST, _MAX_THREADS_MEDIAN = 2.5, 10, 10
_MAX_LATE_FAULT, _MAX_IMPORT = 5, 3
# Each makes one core fault three trips before its end: a pattern, and what takes its place.
_LATE_FAULTS = {
    "out-of-bounds": (r"DataCopyPad\(x, X_gm\[", r"\g<0>{late} * 100000000 + "),
    "race": (r"(Set|Wait)Flag<HardEvent::MTE2_V>", r"if (!{late}) \g<0>"),
    "uninitialized": (r"DataCopyPad\(x, ", r"if ({late}) ASCEND_LANG_UNDEFINED(x, 8); else \g<0>"),
}


class _PlainWorkload(Workload):
    def verify(self) -> None:
        case = next(each for each in plain_kernels.CASES if each.numpy is self.formula)
        plain_kernels.check(case, self.kernel, self.arguments)


def _plain(on_threads: bool) -> dict[str, Callable[[], Workload]]:
    def make(case: plain_kernels.Case) -> Workload:
        return _PlainWorkload(case.build(), tuple(case.inputs(case.rows)), case.numpy)

    cases = (x for x in plain_kernels.CASES if x.name.startswith("SIMT") == on_threads)
    return {case.name: partial(make, case) for case in cases}


def _ratio(name: str, work: Workload, repeat: int, limit: float | None = None) -> float:
    """Print a row of a table."""
    times = compare_apart(work.emulate, work.compute, repeat)
    work.verify()
    fallbacks = len(work.kernel.profile(*work.arguments).fallbacks)
    columns = " ".join(f"{seconds * 1e3:6.1f}" for seconds in times)
    notes = [verdict(times.ratio, limit)] if limit else []
    notes += [f"{fallbacks} fallbacks"] * bool(fallbacks)
    print(f"{name:44} {columns} {times.ratio:6.1f}  {', '.join(notes)}", flush=True)
    return times.ratio


def _summary(name: str, value: float, limit: float) -> None:
    print(f"{name:65} {value:6.1f}  {verdict(value, limit)}", flush=True)


def divergent(repeat: int) -> None:
    for name, (make, rows, limit) in DIVERGENT.items():
        _ratio(f"{name}, {rows} rows", make(rows), repeat, limit)


def regular(repeat: int) -> None:
    ratios = [_ratio(name, make(), repeat) for name, make in (REGULAR | _plain(False)).items()]
    _summary("The median", statistics.median(ratios), _MAX_MEDIAN)
    _summary("The worst", max(ratios), _MAX_WORST)


def threads(repeat: int) -> None:
    ratios = [_ratio(name, make(), repeat) for name, make in (ON_THREADS | _plain(True)).items()]
    _summary("The median", statistics.median(ratios), _MAX_THREADS_MEDIAN)


def cube(repeat: int) -> None:
    for name, make in ON_THE_CUBE.items():
        _ratio(name, make(), repeat, _MAX_WORST)


def faults(repeat: int) -> None:
    """The time to report a late fault, over that of the same launch without it."""
    works = {
        "softmax 40960x100": softmax_of(40960, 100),
        "softmax 2048x4096": softmax_of(2048, 4096),
        "a loop to a length in the UB": ragged_exp("in the UB", 4096),
    }
    for name, work in works.items():
        source = work.kernel.source
        loop = re.search(r"for \(int32_t (\w+) = 0; \1 < (\w+_count)", source)
        assert loop is not None
        late = f"(core == 61 && {loop[1]} == {loop[2]} - 3)"
        for code, (pattern, replacement) in _LATE_FAULTS.items():
            broken = emulator.load(re.sub(pattern, replacement.format(late=late), source))
            times = compare(partial(_launch_to_fault, broken, work, code), work.emulate, repeat)
            _summary(f"{name}: {code}", times.ratio, _MAX_LATE_FAULT)


def _launch_to_fault(program: emulator.Program, work: Workload, code: str) -> None:
    call = internals(work.kernel)[0].bind(work.arguments, {})
    try:
        program.launch(work.kernel.name, *call.args, blocks=call.blocks, outputs=call.outputs)
    except emulator.Fault as fault:
        if fault.code == code:
            return
    raise AssertionError(f"the launch did not end in a fault of {code}")


def imports(repeat: int) -> None:
    """New processes, with their bytecode cached as an installed package has it."""
    load = f"import ascend_lang.emulator as e; e.load({softmax_of(8, 100).kernel.source!r})"
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}

        def seconds(code: str) -> float:
            before = resource.getrusage(resource.RUSAGE_CHILDREN)
            subprocess.run([sys.executable, "-c", code], env=settings, check=True)
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2])

        seconds(load)
        ratio = statistics.median(seconds(load) / seconds("import numpy") for _ in range(repeat))
    _summary("Importing the emulator and loading a file, over importing numpy", ratio, _MAX_IMPORT)


def speeds(word: str, repeat: int) -> None:
    print(f"{'CPU ms':44} {'first':>6} {'warm':>6} {'numpy':>6} {'ratio':>6}")
    for table in (divergent, regular, threads, cube, faults, imports):
        if word in table.__name__:
            print(f"-- {table.__name__}")
            table(repeat)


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
