"""What a launch executed."""

from __future__ import annotations

from collections import Counter

from ascend_lang.emulator.execution.launch import Launch


class Profile:
    def __init__(self, name: str, launch: Launch) -> None:
        self.name = name
        self.instructions: Counter[str] = launch.instructions
        """Executed `Reg::` instructions, over all cores, by bare name."""
        self.barriers: int = launch.barriers
        """Executed barriers over a block of SIMT threads, over all cores."""
        self.fallbacks: tuple[str, ...] = tuple(launch.fallbacks)
        """Each reason why the fast mode took a slower way."""
