"""What became of one item of a suite, and the lines that report a whole suite."""

import textwrap
import time
import traceback
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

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


def _guarded(attempt: Callable[[Path], Outcome], item: Path) -> Outcome:
    """A bug of ours fails its item, and the rest of a long run goes on."""
    try:
        return attempt(item)
    except Exception as error:
        where = "".join(traceback.format_tb(error.__traceback__)[-1:]).strip().partition("\n")[0]
        return Outcome(
            "FAIL", f"a bug in the emulator: {error!r} at {where}", "a bug in the emulator"
        )


def report(items: Sequence[Path], attempt: Callable[[Path], Outcome], passing: str) -> bool:
    """Print a line for each item and then the counts. It is true if some passed and none failed."""
    outcomes = []
    for item in items:
        start = time.process_time()
        outcomes.append(outcome := _guarded(attempt, item))
        print(f"{outcome.verdict:4} {time.process_time() - start:6.1f} s  {item}", flush=True)
        if outcome.detail:
            print(textwrap.indent(outcome.detail, " " * 6))
    counts = Counter(outcome.verdict for outcome in outcomes)
    for cause, count in Counter(o.cause for o in outcomes if o.cause).most_common(10):
        print(f"{count:4} x {textwrap.shorten(cause, 120)}")
    untried = f"; {counts['skip']} could not be tried" * bool(counts["skip"])
    print(f"{counts['ok']} of {len(items)} {passing}{untried}")
    return counts["ok"] > 0 and not counts["FAIL"]
