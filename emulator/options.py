"""The options of a launch, checked."""

import numbers
import os
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ascend_lang.emulator.device_rules import RULE_CODES
from ascend_lang.emulator.execution.processor import Rules
from ascend_lang.emulator.faults import FAULT_CODES, UNIGNORABLE, Ignored
from ascend_lang.hardware.programming_model import MAX_BLOCKS
from ascend_lang.hardware.target import Target

Mode = Literal["fast", "reference"]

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

    def rules(self, tensor_bytes: int) -> Rules:
        step_limit = self.step_limit or _BASE_STEPS + _STEPS_PER_BYTE * tensor_bytes
        return Rules(self.target, self.ignore, step_limit)


def check_options(
    blocks: int,
    mode: Mode,
    ignore: Iterable[str],
    schedule: int,
    step_limit: int | None,
    target: Target | str | None,
) -> LaunchOptions:
    if mode not in ("fast", "reference"):
        raise ValueError(f'mode must be "fast" or "reference", not {mode!r}')
    return LaunchOptions(
        _integer("blocks", blocks, 0, MAX_BLOCKS),
        "reference" in (mode, os.environ.get("ASCEND_LANG_MODE")),
        _ignored_codes(ignore),
        _integer("schedule", schedule, 0, 2**63),
        None if step_limit is None else _integer("step_limit", step_limit, 1, 2**63),
        Target(target),
    )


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
