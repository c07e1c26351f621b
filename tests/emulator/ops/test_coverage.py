"""Every form of every call has a case, and a row in the docs."""

import fnmatch
import importlib
import pkgutil
import re
from dataclasses import replace
from pathlib import Path

import pytest

from ascend_lang.emulator.execution.simt import calls as thread_calls
from ascend_lang.emulator.frontend.unit import TranslationUnit
from ascend_lang.emulator.ops import cube
from ascend_lang.emulator.ops.library import TABLES
from ascend_lang.emulator.ops.overloads import Alias, CallRegistry
from ascend_lang.hardware.target import Target
from tests.emulator import ops


class WatchedLibrary(CallRegistry):
    """Notes which entries calls have bound to."""

    def __init__(self, tables):
        super().__init__(tables)
        self.unused = set()
        for name, entries in self.entries.items():
            entries[:] = [self._watched(name, entry) for entry in entries]

    def _watched(self, name, entry):
        field = "resolve" if isinstance(entry, Alias) else "build"
        label, function = name + getattr(entry, "signature", ""), getattr(entry, field)
        self.unused.add(label)

        def watched(*arguments):
            result = function(*arguments)
            self.unused.discard(label)
            return result

        return replace(entry, **{field: watched})


@pytest.fixture(scope="module")
def library():
    watched = WatchedLibrary(TABLES)
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        for case in getattr(importlib.import_module(module.name), "CASES", ()):
            TranslationUnit(case.source, None, watched, Target()).entry("test")
    return watched


def test_every_form_has_a_case(library):
    """tests/emulator/cube has those of the cube. Only the built-in headers call `__` names."""
    of_cube = WatchedLibrary(cube.TABLES).unused
    assert sorted(form for form in library.unused - of_cube if "::__" not in form) == []


def test_the_docs_list_exactly_these_calls():
    page = (Path(__file__).parents[3] / "docs/instructions.md").read_text(encoding="utf-8")
    rows = [line.split("|")[1:-1] for line in page.split("\n## Assumptions")[0].splitlines()]
    rated = [row for row in rows if len(row) == 3 and "`" in row[0]]
    assert {row[2].strip() for row in rated} == {"sample", "documentation", "assumed"}
    cells = [row[0] for row in rated] + [row[1] for row in rows if len(row) == 2]
    patterns = re.findall(r"`(.+?)`", " ".join(cells))
    everything = CallRegistry((*TABLES, *thread_calls.TABLES))
    names = {re.sub(r"^AscendC::(Reg::)?", "", name) for name in everything.entries}
    # Only the built-in header calls these.
    names -= {"__merge_sort", "__ReduceSum", *fnmatch.filter(names, "__attach*")}
    names -= {name for name in CallRegistry(cube.TABLES).entries if name.startswith("__")}
    names.add("MrgSort")
    assert [pattern for pattern in patterns if not fnmatch.filter(names, pattern)] == []
    assert (
        names - {name for pattern in patterns for name in fnmatch.filter(names, pattern)} == set()
    )
