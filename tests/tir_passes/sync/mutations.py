"""Ways to break emitted text, one at a time."""

import re
from collections.abc import Iterator

from ascend_lang import emulator

_IN_TURN = r"(?:\(int32_t\)\()?\w+ % (\d+)(?:u|L\))?(?: \+ )?"
_FLAG = re.compile(rf"(?:Set|Wait)Flag<HardEvent::(\w+)>\((?:{_IN_TURN})?(\d*)u?\);")
_BARRIER = re.compile(r"(PipeBarrier|LocalMemBar)<.*>\(\);|(SyncAll|asc_syncthreads)\(\);")
FINAL_BARRIER = "PipeBarrier<PIPE_ALL>();"


def flag_ids(line):
    """The event of a line that sets or awaits a flag, with each id that it may use."""
    match = _FLAG.search(line)
    if match is None:
        return set()
    event, period, first = match[1], int(match[2] or 1), int(match[3] or 0)
    return {(event, first + offset) for offset in range(period)}


def flag_groups(lines):
    """The lines of each flag: a set and its wait, with the ones around a loop that it crosses."""
    groups, open_groups = [], []
    for number, line in enumerate(lines):
        if not (ids := flag_ids(line)):
            continue
        joined = [group for group in open_groups if group["ids"] & ids]
        group = {
            "ids": ids.union(*(each["ids"] for each in joined)),
            "lines": [number, *(n for each in joined for n in each["lines"])],
            "raised": sum(each["raised"] for each in joined) + (1 if "SetFlag" in line else -1),
        }
        open_groups = [each for each in open_groups if each not in joined]
        indents = {len(lines[n]) - len(lines[n].lstrip()) for n in group["lines"]}
        ends_outermost = len(line) - len(line.lstrip()) == min(indents)
        (groups if group["raised"] == 0 and ends_outermost else open_groups).append(group)
    assert not open_groups
    return [sorted(group["lines"]) for group in groups]


def without_each_sync(source) -> Iterator[tuple[str, str]]:
    """The text without one flag or barrier, and the first line that was taken out."""
    lines = source.splitlines()
    barriers = [[number] for number, line in enumerate(lines) if _BARRIER.search(line)]
    for group in flag_groups(lines) + barriers:
        kept = ("" if number in group else line for number, line in enumerate(lines))
        yield "\n".join(kept), lines[group[0]].strip()


def survivors(kernel, run):
    """The flags and barriers whose removal draws no report."""
    found = []
    for text, removed in without_each_sync(kernel.source):
        try:
            run(kernel.with_source(text))
        except emulator.Fault as fault:
            assert fault.code in ("race", "missing-barrier"), removed
        else:
            found.append(removed)
    return found
