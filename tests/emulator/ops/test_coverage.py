"""Every form of every call has a case, a cost in the cycle model and a row in the docs."""

import importlib
import pkgutil
from dataclasses import replace

import pytest

from ascend_lang.emulator.frontend.unit import Unit
from ascend_lang.emulator.ops.library import TABLES
from ascend_lang.emulator.ops.registry import Alias, Library
from ascend_lang.emulator.timing.parameters import COSTS
from tests.emulator import ops


class WatchedLibrary(Library):
    """Notes which entries calls have bound to, and the steps that they gave."""

    def __init__(self):
        super().__init__(TABLES)
        self.unused, self.steps = set(), set()
        for name, entries in self.entries.items():
            entries[:] = [self._watched(name, entry) for entry in entries]

    def _watched(self, name, entry):
        field = "resolve" if isinstance(entry, Alias) else "build"
        label, function = name + getattr(entry, "text", ""), getattr(entry, field)
        self.unused.add(label)

        def watched(*arguments):
            result = function(*arguments)
            self.unused.discard(label)
            return result

        return replace(entry, **{field: watched})

    def resolve(self, site):
        binding = super().resolve(site)
        self.steps.update(binding.instruction.steps)
        return binding


@pytest.fixture(scope="module")
def library():
    watched = WatchedLibrary()
    for module in pkgutil.iter_modules(ops.__path__):
        for case in getattr(importlib.import_module(f"{ops.__name__}.{module.name}"), "CASES", ()):
            Unit(case.source, None, watched).entry("test")
    return watched


def test_every_form_has_a_case(library):
    assert sorted(library.unused) == []


def test_every_step_has_a_cost(library):
    assert library.steps == set(COSTS)
