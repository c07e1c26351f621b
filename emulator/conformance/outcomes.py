"""What became of one item of a suite, and the lines that report a whole suite."""

import signal
import textwrap
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.source import SourceError


class Outcome(NamedTuple):
    verdict: Literal["ok", "FAIL", "skip"]  # skip: the checkout does not say enough to try it
    detail: str = ""
    cause: str = ""  # of a failure or a skip, without its place, so that like ones can be counted


def failure(error: Exception) -> Outcome:
    lines = str(error).splitlines() or [repr(error)]
    cause = lines[0]
    if isinstance(error, SourceError):
        cause = error.reason
    elif isinstance(error, Fault):
        cause = f"the fault {error.code}"
    return Outcome("FAIL", "\n".join(lines[:5]), cause)


def skipped(cause: str) -> Outcome:
    return Outcome("skip", cause, cause)


class OutOfTime(BaseException):
    """It is no `Exception`, so that the code which it interrupts does not catch it."""


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise `OutOfTime` once this process has used so much more CPU time."""

    def stop(*_: object) -> NoReturn:
        raise OutOfTime(f"it took over {seconds:g} CPU seconds; --seconds raises the limit")

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)


def _guarded(attempt: Callable[[Path], Outcome], item: Path, seconds: float) -> Outcome:
    """A bug of ours or a slow item fails only that item, and the rest of a long run goes on."""
    try:
        with time_limit(seconds):
            return attempt(item)
    except OutOfTime as error:
        return Outcome("FAIL", str(error), "out of time")
    except Exception as error:
        where = "".join(traceback.format_tb(error.__traceback__)[-1:]).strip().partition("\n")[0]
        return Outcome(
            "FAIL", f"a bug in the emulator: {error!r} at {where}", "a bug in the emulator"
        )


def report(
    items: Sequence[Path], attempt: Callable[[Path], Outcome], passing: str, seconds: float
) -> bool:
    """Print a line for each item and then the counts. It is true if some passed and none failed."""
    outcomes = []
    for item in items:
        start = time.process_time()
        outcomes.append(outcome := _guarded(attempt, item, seconds))
        print(f"{outcome.verdict:4} {time.process_time() - start:6.1f} s  {item}", flush=True)
        if outcome.detail:
            print(textwrap.indent(outcome.detail, " " * 6))
    counts = Counter(outcome.verdict for outcome in outcomes)
    for cause, count in Counter(o.cause for o in outcomes if o.cause).most_common(10):
        print(f"{count:4} x {textwrap.shorten(cause, 120)}")
    untried = f"; {counts['skip']} could not be tried" * bool(counts["skip"])
    print(f"{counts['ok']} of {len(items)} {passing}{untried}")
    return counts["ok"] > 0 and not counts["FAIL"]
