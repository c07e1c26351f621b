"""Runs tilelang's own tests of its Ascend language: those that launch a vector kernel on an NPU.

The tests that fail must be exactly those that docs/porting.md names under "tilelang's own tests".
"""

import ast
import inspect
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any

import pytest

from benchmarks.tilelang_conformance.imports import Launches

_MANUAL = Path(__file__).parents[2] / "docs" / "porting.md"
_USES_AN_NPU = re.compile(r"""["']npu["':]|\.npu\(|npu\.synchronize""")
_USES_THE_CUBE = re.compile(r"T\.(alloc_l1|alloc_ss|MixedKernel)\b")
_INSPECTORS = {"get_kernel_source", "calls", "nodes"}  # they read tilelang's own text and IR


def _source_behind(function: Any, seen: set[Any]) -> str:
    """That of a function, and of the functions of its own module that it names."""
    seen.add(function := inspect.unwrap(function))
    text = inspect.getsource(function)
    for name in re.findall(r"\w+", text):
        helper = function.__globals__.get(name)
        is_own = isinstance(helper, FunctionType) and helper.__module__ == function.__module__
        if is_own and inspect.unwrap(helper) not in seen:
            text += _source_behind(helper, seen)
    return text


def _is_ours_to_pass(test: Any) -> bool:
    source = _source_behind(test.function, set())
    is_for_pto = "pto" in test.nodeid or "pto" in test.keywords  # tilelang's other code generator
    return bool(_USES_AN_NPU.search(source)) and not (is_for_pto or _USES_THE_CUBE.search(source))


def _without_inspections(test: Any) -> Any:
    """A test without its statements about tilelang's text or IR. Those about results remain."""
    lines, first = inspect.getsourcelines(test)
    tree = ast.increment_lineno(ast.parse("".join(lines)), first - 1)
    definition: Any = tree.body[0]
    inspected, kept = set(_INSPECTORS), []
    for statement in definition.body:
        if inspected.isdisjoint(re.findall(r"\w+", ast.unparse(statement))):
            kept.append(statement)
        elif isinstance(statement, ast.Assign):
            inspected.update(map(ast.unparse, statement.targets))
    definition.body, definition.decorator_list, made = kept, [], dict[str, Any]()
    exec(compile(tree, test.__code__.co_filename, "exec"), test.__globals__, made)
    return made[definition.name]


class _Plugin:
    def __init__(self, launches: Launches) -> None:
        section = _MANUAL.read_text().partition("tilelang's own tests\n")[2]
        self._listed, self._launches = set(re.findall(r"`(test_\w+)`", section)), launches
        self.outcomes = Counter[str]()
        self._differs: dict[str, bool] = {}  # by test, in any of its cases

    def pytest_ignore_collect(self, collection_path: Path) -> bool:
        if collection_path.is_dir():
            return collection_path.name == "pto"
        return not _USES_AN_NPU.search(collection_path.read_text(errors="replace"))

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = filter(_is_ours_to_pass, items)
        for item in items:
            item.obj = _without_inspections(item.function)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        self._launches.sources.clear()
        with self._launches:
            yield
        assert self._launches.sources, "the test launched no kernel"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            name = report.nodeid.rpartition("::")[2].partition("[")[0]
            self._differs[name] = self._differs.get(name, False) or report.failed
            is_listed = report.failed and name in self._listed
            self.outcomes["are listed as differences" if is_listed else report.outcome] += 1

    @property
    def surprises(self) -> list[str]:
        return [n for n, differs in self._differs.items() if differs != (n in self._listed)]


def run_language_tests(source: Path, launches: Launches, only: list[str], verbose: bool) -> bool:
    """Whether the tests that fail are exactly those that the manual lists."""
    plugin, folder = _Plugin(launches), source / "testing" / "ascend" / "language"
    options = ["-q", "--noconftest", "-p", "no:cacheprovider", "-p", "no:ascend_lang"]
    options += ["-c", "/dev/null", "--rootdir", str(folder), "--disable-warnings"]
    options += [f"--tb={'short' if verbose else 'no'}", "-k", " or ".join(only)]
    status = pytest.main([str(folder), *options], plugins=[plugin])
    print(", ".join(f"{count} {outcome}" for outcome, count in plugin.outcomes.items()))
    for name in plugin.surprises:
        print(f"{name} does not do what docs/porting.md says")
    return status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) and not plugin.surprises
