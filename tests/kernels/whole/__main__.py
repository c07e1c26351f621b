"""Runs a range of seeds, and prints a line for each that fails."""

import argparse
import gc
import signal
import sys
import warnings
from collections import Counter
from functools import partial

from ascend_lang.emulator import DeviceWarning
from tests.kernels.whole.generator import random_program
from tests.kernels.whole.shrink import shrunk
from tests.kernels.whole.verdict import failure_of

CPU_SECONDS = 5  # for one program; a hang is then reported as an internal error


def main():
    parser = argparse.ArgumentParser("python -m tests.kernels.whole", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?", help="included; by default the first")
    parser.add_argument("--show", action="store_true", help="print every program")
    parser.add_argument("--shrink", action="store_true", help="print failing programs, made small")
    options = parser.parse_args()
    signal.signal(signal.SIGVTALRM, _give_up)
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", DeviceWarning)
    gc.freeze()  # or each full collection walks through every module again
    seeds, counts = range(options.first, (options.last or options.first) + 1), Counter()
    for seed in seeds:
        program = random_program(seed)
        if options.show:
            print(program)
        if failure := _timed_failure(program):
            counts[failure.kind] += 1
            print(f"{seed}: {failure}", flush=True)
            if options.shrink:
                small = shrunk(program, partial(_fails_like, failure))
                print(small, (_timed_failure(small) or failure).detail, sep="\n")
    print(f"{counts.total()} of {len(seeds)} seeds failed", dict(counts))
    return bool(counts)


def _give_up(*_):
    raise TimeoutError(f"no end after {CPU_SECONDS} CPU seconds")


def _timed_failure(program):
    signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
    try:
        return failure_of(program)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _fails_like(failure, program):
    try:
        found = _timed_failure(program)
    except (NameError, SyntaxError, TimeoutError):  # the oracle: a needed statement was dropped
        return False
    return found is not None and (found.kind, found.cause) == (failure.kind, failure.cause)


if __name__ == "__main__":
    sys.exit(main())
