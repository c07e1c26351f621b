"""Ways to break emitted text, one at a time."""

import re
from collections.abc import Iterator

from ascend_lang import emulator

_IN_TURN = r"(?:\(int32_t\)\()?\w+ % (\d+)(?:u|L\))?(?: \+ )?"
_FLAG = re.compile(rf"(?:Set|Wait)Flag<HardEvent::(\w+)>\((?:{_IN_TURN})?(\d*)u?\);")
_CROSS_CORE = re.compile(r"CrossCore(Set|Wait)Flag<4, \w+>\((\d+)\);")
_BARRIER = re.compile(
    r"^ *(Reg::)?(PipeBarrier|LocalMemBar|DataSyncBarrier|SyncAll|asc_syncthreads|asc_threadfence)"
    r"\w*(<.*>)?\(\);"
)
_REGISTERS = re.compile(r" *(Reg::RegTensor<\w+>) (.*);")
_REPORTS = ("race", "missing-barrier", "missing-flush")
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


def cross_core_groups(lines):
    """The lines of each flag between the cube core and its vector cores, on both sides."""
    groups, on_cube = {}, False
    for number, line in enumerate(lines):
        on_cube = "ASCEND_IS_AIC" in line or (on_cube and "ASCEND_IS_AIV" not in line)
        if match := _CROSS_CORE.search(line):
            from_cube = on_cube == (match[1] == "Set")
            groups.setdefault((from_cube, int(match[2]) % 16), []).append(number)
    return list(groups.values())


def without_each_sync(source) -> Iterator[tuple[str, str]]:
    """The text without one flag, barrier or fence, and the first line that was taken out.

    The kernel's last line stays. The vendor's guide asks for it, though nothing follows it.
    """
    lines = source.splitlines()
    last = max(number for number, line in enumerate(lines) if line.strip() == FINAL_BARRIER)
    barriers = [[n] for n, line in enumerate(lines) if _BARRIER.search(line) and n != last]
    for group in flag_groups(lines) + cross_core_groups(lines) + barriers:
        kept = ("" if number in group else line for number, line in enumerate(lines))
        yield "\n".join(kept), lines[group[0]].strip()


def with_other_registers(source):
    """The text with a register of its own for each store, as the vendor's compiler may choose.

    A load waits for an earlier store from the same register, but our text must not rely on that.
    """
    types, lines = {}, []
    for line in source.splitlines():
        if declared := _REGISTERS.fullmatch(line):
            types |= dict.fromkeys(declared[2].split(", "), declared[1])
        elif "Reg::StoreAlign" in line:
            for name in set(re.findall(r", (\w+)(?=, )", line)) & types.keys():
                line = line.replace(f", {name},", f", {name}_moved,")
                line = f"{{ {types[name]} {name}_moved; Reg::Move({name}_moved, {name}); {line} }}"
        lines.append(line)
    return "\n".join(lines)


def is_reported(kernel, text, run):
    try:
        run(kernel.with_source(text))
    except emulator.Fault as fault:
        is_early = fault.code == "uninitialized" and "CrossCore" in text  # before the other core
        assert fault.code in _REPORTS or is_early, fault
        return True
    return False


def survivors(kernel, run, keep=()):
    """The flags, barriers and fences whose removal draws no report, but for the calls in `keep`."""
    found = []
    for text, removed in without_each_sync(kernel.source):
        if removed.startswith(keep) or is_reported(kernel, text, run):
            continue
        if "LocalMemBar" in removed and is_reported(kernel, with_other_registers(text), run):
            run(kernel.with_source(with_other_registers(kernel.source)))
        else:
            found.append(removed)
    return found
