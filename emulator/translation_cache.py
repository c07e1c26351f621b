"""What a program keeps from one launch to the next. It may be used from several threads."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import Any

from ascend_lang.emulator.arguments import check_arguments
from ascend_lang.emulator.execution.translate.functions import Entry, PythonTranslator
from ascend_lang.emulator.fast.plans.cache import PlanCache
from ascend_lang.emulator.fast.tile_loops import batch_trips
from ascend_lang.emulator.frontend.unit import TranslationUnit


class TranslationCache:
    """Each kernel is translated when it is first asked for."""

    def __init__(self, unit: TranslationUnit) -> None:
        self.names = tuple(unit.entry_names)
        self.plans = PlanCache()
        self._unit = unit
        self._translator = PythonTranslator(batch_trips)
        self._entries: dict[str, Entry] = {}
        self._lock = threading.Lock()

    def entry(self, name: str) -> Entry:
        if not isinstance(name, str):
            raise TypeError(f"the kernel's name must be a str, not {type(name).__name__}")
        with self._lock:
            if name not in self._entries:
                try:
                    function = self._unit.entry(name)
                except LookupError as error:
                    raise ValueError(*error.args) from None
                self._entries[name] = self._translator.entry(function)
            return self._entries[name]

    def arguments(self, entry: Entry, given: Sequence[object], outputs: Iterable[int]) -> list[Any]:
        with self._lock:
            return check_arguments(entry.function, given, tuple(outputs), self._unit.defaults)
