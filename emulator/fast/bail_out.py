"""How fast mode gives up."""

from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.source import Location


class BailOut(Exception):
    """A batched run cannot promise the plain executor's result.

    What was being batched is dropped, and is run again with less batching.
    """

    def __init__(self, reason: str, remedy: str | None = None) -> None:
        """`remedy` says what a kernel could do to avoid it."""
        super().__init__(reason)
        self.reason, self.remedy = reason, remedy
        self.location: Location | None = None

    def as_fallback(self, outcome: str, location: Location) -> str:
        """An entry of `Profile.fallbacks`. It names the Python line, if the text gives one."""
        at = self.location or location
        where = at.origin or f"{at.file}:{at.line}"
        remedy = f"; to avoid that, {self.remedy}" if self.remedy else ""
        return f"{where}: {outcome}, as {self.reason}{remedy}"


class Untraceable(BailOut):
    """What a SIMD function does next depends on its data, or cannot be put in a plan."""


class PlanFault(Fault):
    """A fault that a plan has met. The interpreter finds which instruction meets it first."""


class Split(BailOut):
    """The cores of a group have parted in a way that masks cannot express."""

    def __init__(self, reason: str, remedy: str = "give all cores the same path to here") -> None:
        super().__init__(reason, remedy)
