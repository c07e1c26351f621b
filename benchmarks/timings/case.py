"""One published measurement, and the model's estimate of it."""

import copy
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ascend_lang import emulator
from ascend_lang.emulator.timing.parameters import Fitted
from ascend_lang.emulator.timing.profile import Profile, refitted

CYCLES_PER_US = 1650
# Some samples reload what they stored with no barrier that fits, or add to memory they never set.
FINDINGS = ["missing-barrier", "uninitialized", "race"]


class Case(NamedTuple):
    sample: str
    label: object
    vector_cycles: float | None  # measured, on one core
    time_us: float | None  # measured, for the whole launch
    run: Callable[[int], Profile]  # with so many units of work, such as tiles for each core
    units: float = 1  # in the vendor's run
    sizes: tuple[int, ...] = (1,)  # that are run here. Two give the cost of a unit, and the rest

    @property
    def name(self) -> str:
        return f"{self.sample} {self.label}"


class Result:
    """A case that has been run. It can be timed again under any parameters."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.profiles = [with_l2_scaled(case.run(n), n / case.units) for n in case.sizes]

    def estimates(self, fitted: Fitted) -> tuple[float, float]:
        """The vector cycles and the microseconds of the vendor's run."""
        profiles, sizes = [refitted(each, fitted) for each in self.profiles], self.case.sizes
        figures = np.array([(each.vector_cycles, each.time_us) for each in profiles])
        first, last = (figures[0], sizes[0]) if len(sizes) > 1 else (0, 0), figures[-1]
        each = (last - first[0]) / (sizes[-1] - first[1])
        cycles, time_us = last + each * (self.case.units - sizes[-1])
        return cycles, time_us

    def errors(self, fitted: Fitted) -> list[float | None]:
        measured = self.case.vector_cycles, self.case.time_us
        return [m and e / m - 1 for e, m in zip(self.estimates(fitted), measured, strict=True)]


def with_l2_scaled(profile: Profile, share: float) -> Profile:
    """A run of a share of the data gets that share of the L2."""
    target = copy.copy(profile.target)
    vars(target)["l2_bytes"] = target.l2_bytes * share
    return replace(profile, target=target)


def resized(path: Path, changes: dict[str, str], **defines: object) -> emulator.Program:
    """A sample whose sizes are constants in its text, with those replaced."""
    text = path.read_text(encoding="utf-8")
    for old, new in changes.items():
        if old not in text:
            raise ValueError(f"{path} has no `{old}`; is the checkout at the right commit?")
        text = text.replace(old, new)
    return emulator.load(text, defines, [path.parent])


def ones(count: int, dtype: type = np.float32) -> np.ndarray:
    return np.ones(count, dtype)
