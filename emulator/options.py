"""The options of a launch, checked."""

import math
import numbers
import os
import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, get_args

from ascend_lang.emulator.checks.non_finite import StopAt
from ascend_lang.emulator.device_rules import RULE_CODES
from ascend_lang.emulator.execution.processor import Rules
from ascend_lang.emulator.faults import FAULT_CODES, UNIGNORABLE, Ignored
from ascend_lang.hardware.programming_model import MAX_BLOCKS, MAX_THREADS
from ascend_lang.hardware.target import Target

Mode = Literal["fast", "reference"]
Extent = int | tuple[int, ...]  # a count, or one for each of x, y and z

_CODES = (*FAULT_CODES, *RULE_CODES)

# The default step limit of a core grows with the data, so that it only ever stops a runaway loop.
_BASE_STEPS = 3_000_000
_STEPS_PER_BYTE = 16


class LaunchOptions(NamedTuple):
    blocks: int
    is_reference: bool
    ignore: Ignored
    schedule: int
    step_limit: int | None
    target: Target
    profiling: bool = False
    grid: tuple[int, ...] = ()  # these two are the x, y and z of a pure SIMT kernel's launch
    threads: tuple[int, ...] = ()
    reachable: tuple[object, ...] = ()  # arrays that keep their addresses on the host
    stop_at: StopAt | None = None

    def rules(self, tensor_bytes: int) -> Rules:
        step_limit = self.step_limit or _BASE_STEPS + _STEPS_PER_BYTE * tensor_bytes
        return Rules(self.target, self.ignore, step_limit)


def check_options(
    blocks: Extent,
    mode: Mode,
    ignore: Iterable[str],
    schedule: int,
    step_limit: int | None,
    target: Target | str | None,
    threads: Extent | None = None,
    reachable: Iterable[object] = (),
    stop_at: StopAt | None = None,
) -> LaunchOptions:
    if mode not in ("fast", "reference"):
        raise ValueError(f'mode must be "fast" or "reference", not {mode!r}')
    if threads is None:
        grid: tuple[int, ...] = ()
        count = _integer("blocks", blocks, 0, MAX_BLOCKS)
    else:
        count = math.prod(grid := _extent("blocks", blocks, 0, MAX_BLOCKS))
    return LaunchOptions(
        count,
        "reference" in (mode, os.environ.get("ASCEND_LANG_MODE")),
        ignored := _ignored_codes(ignore),
        _integer("schedule", schedule, 0, 2**63),
        None if step_limit is None else _integer("step_limit", step_limit, 1, 2**63),
        Target(target),
        grid=grid,
        threads=() if threads is None else _extent("threads", threads, 1, MAX_THREADS),
        reachable=tuple(reachable),
        stop_at=_stop_at(
            os.environ.get("ASCEND_LANG_STOP_AT") if stop_at is None else stop_at, ignored
        ),
    )


def _stop_at(value: Any, ignored: Ignored) -> StopAt | None:
    if value not in (None, "", *get_args(StopAt)):
        raise ValueError(f'stop_at must be "nan" or "non-finite", not {value!r}')
    if value and "uninitialized" in ignored:
        raise ValueError(
            "stop_at follows values as the check for undefined data does, so it needs that check: "
            'ignore it only on its line, as in "uninitialized@12"'
        )
    return value or None


def _extent(name: str, value: Extent, low: int, high: int) -> tuple[int, ...]:
    sizes = value if isinstance(value, tuple | list) else (value,)
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{name} must be a number, or up to three for x, y and z, not {value!r}")
    sizes = tuple(_integer(name, size, low, high) for size in sizes)
    _integer(f"the number of {name}", math.prod(sizes), low, high)
    return (*sizes, 1, 1)[:3]


def _ignored_codes(ignore: Iterable[str]) -> Ignored:
    if not isinstance(ignore, Iterable):
        raise TypeError(f"ignore must list fault codes, but is {ignore!r}")
    entries = [ignore] if isinstance(ignore, str) else list(ignore)
    for entry in entries:
        code, has_place, place = entry.partition("@") if isinstance(entry, str) else (entry, "", "")
        if has_place and not re.fullmatch(r"([^/]+:)?[1-9][0-9]*", place):
            example = f"{code}@12 or {code}@kernel.asc:12"
            raise ValueError(f"ignore has {entry!r}, but a line is written as in {example}")
        if code not in _CODES:
            raise ValueError(f"ignore has {code!r}, but the codes are {', '.join(_CODES)}")
        if code in UNIGNORABLE:
            raise ValueError(f"{code!r} cannot be ignored, since it leaves no way to run on")
    return Ignored(entries)


def _integer(name: str, value: object, low: int, high: int) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value}")
    return int(value)
