"""Runs tilelang's own tests of its Ascend language: those that launch a vector kernel on an NPU.

The tests that fail must be exactly those that need something which docs/porting.md says we lack.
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

_EXPECTED_FAILURES = {
    # Short vectors in threads.
    "test_cast_observes_each_mutation",
    "test_misaligned_store_observes_each_mutation",
    "test_nested_expression_observes_each_mutation",
    "test_overlapping_store_preserves_source_values",
    "test_ramp_value_preserves_all_lanes",
    "test_vector_local_slots_observe_mutation",
    "test_unsigned_local_vector_min_max",
    # Views of the UB with strides or an offset.
    "test_padded_copy_preserves_values_outside_physical_rows",
    "test_pointer_store_outside_view_waits_before_scalar_read",
    "test_pointer_reads_physical_elements_outside_the_logical_view",
    "test_changed_layout_metadata_keeps_the_original_physical_value",
    "test_layout_metadata_storage_is_not_reused_before_its_reader",
    # `data_select`.
    "test_gm_to_ub_pad_value",
    # A tile of run-time size.
    "test_dynamic_ub_allocation",
    # Layouts from `tilelang.layout`.
    "test_layout_remap_preserves_multibuffer_version_owner",
    "test_nd2nz_scatter",
    # It depends on which thread runs an iteration.
    "test_parallel_rng_is_implicitly_fused_and_bitwise_equal_up_to_layout",
    # Two `T.Kernel` blocks in one function.
    "test_two_kernels_each_with_rng_init_get_isolated_state",
    # Only for `vmuls` in bfloat16.
    "test_merging_runtime",
}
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
        self._launches = launches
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
            is_listed = report.failed and name in _EXPECTED_FAILURES
            self.outcomes["are listed as differences" if is_listed else report.outcome] += 1

    @property
    def surprises(self) -> list[str]:
        return [n for n, differs in self._differs.items() if differs != (n in _EXPECTED_FAILURES)]


def run_language_tests(source: Path, launches: Launches, only: list[str], verbose: bool) -> bool:
    """Whether the tests that fail are exactly the expected ones."""
    plugin, folder = _Plugin(launches), source / "testing" / "ascend" / "language"
    options = ["-q", "--noconftest", "-p", "no:cacheprovider", "-p", "no:ascend_lang"]
    options += ["-c", "/dev/null", "--rootdir", str(folder), "--disable-warnings"]
    options += [f"--tb={'short' if verbose else 'no'}", "-k", " or ".join(only)]
    status = pytest.main([str(folder), *options], plugins=[plugin])
    print(", ".join(f"{count} {outcome}" for outcome, count in plugin.outcomes.items()))
    for name in plugin.surprises:
        print(f"{name} was expected to {'fail' if name in _EXPECTED_FAILURES else 'pass'}")
    return status in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED) and not plugin.surprises
