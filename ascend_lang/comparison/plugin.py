"""The hooks of `--ascend-device`. The main plugin loads this module only for that option."""

from collections import Counter, defaultdict
from collections.abc import Generator
from typing import Any

import pytest

from ascend_lang.comparison.launches import Comparer, Verdict
from ascend_lang.device.child import ChildError
from ascend_lang.device.errors import DeviceError
from ascend_lang.device.tolerance import Tolerance

_KEY = "ascend_device"  # the marker's name, and where an xdist worker leaves its counts
_AGREED, _FAILED = "agreed", "failed"


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help or config.option.markers:
        return
    try:
        run = DeviceRun()
    except (ChildError, DeviceError) as error:
        needs = "--ascend-device needs CANN and an Ascend 950; `ascend-lang doctor` looks for them"
        raise pytest.UsageError(f"{needs}\n{error}") from None
    patch = pytest.MonkeyPatch()
    run.comparer.install(patch)
    config.add_cleanup(patch.undo)
    config.add_cleanup(run.comparer.close)
    config.pluginmanager.register(run)


class DeviceRun:
    """A difference fails its test from here. An exception in the launch could be caught."""

    def __init__(self) -> None:
        self._counts = Counter[tuple[str, str]]()  # by kernel, and by outcome or excuse
        self._failures: list[str] = []  # that no test has been failed for yet
        self._outside_tests: list[str] = []  # failures of launches at import, for example
        self.comparer = Comparer(self._record)

    def _record(self, verdict: Verdict) -> None:
        outcome = _FAILED if verdict.failure else _AGREED
        self._counts[
            verdict.kernel, f"because {verdict.excuse}" if verdict.excuse else outcome
        ] += 1
        if verdict.failure:
            self._failures.append(verdict.failure)

    def _take_failures(self) -> list[str]:
        taken, self._failures = self._failures, []
        return taken

    def _total(self, outcome: str) -> int:
        return sum(count for (_, each), count in self._counts.items() if each == outcome)

    def _phase(self) -> Generator[None, None, None]:
        __tracebackhide__ = True
        try:
            yield
        except (pytest.skip.Exception, pytest.fail.Exception, Exception):
            if not self._failures:
                raise
            # The test's own error stays in the report, as the context of ours.
            pytest.fail("\n\n".join(self._take_failures()), pytrace=False)
        if self._failures:
            pytest.fail("\n\n".join(self._take_failures()), pytrace=False)

    @pytest.hookimpl(specname="pytest_runtest_setup", tryfirst=True)
    def pytest_read_markers(self, item: pytest.Item) -> None:
        self.comparer.tolerance, self.comparer.excuse = _settings(item)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        self._outside_tests += self._take_failures()
        yield from self._phase()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        yield from self._phase()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, None, None]:
        yield from self._phase()

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        counts, failures = getattr(node, "workeroutput", {}).pop(_KEY, ((), ()))
        self._counts.update({tuple(key): count for key, count in counts})
        self._outside_tests += [each for each in failures if each not in self._outside_tests]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, None, None]:
        config = session.config
        self._outside_tests += self._take_failures()
        if hasattr(config, "workeroutput"):
            config.workeroutput[_KEY] = list(self._counts.items()), self._outside_tests
            return (yield)
        problem = ""
        if self._outside_tests:
            problem = "a launch outside any test failed on the device"
        elif not (self._total(_AGREED) or self._total(_FAILED) or config.option.collectonly):
            problem = "no launch was compared"
        if problem and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        yield
        # This follows pytest's own last line, which may say that all tests passed.
        if problem and (terminal := config.pluginmanager.get_plugin("terminalreporter")):
            terminal.write_sep("!", f"--ascend-device FAILED: {problem}", red=True, bold=True)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        device, write = self.comparer.device, terminalreporter.write_line
        terminalreporter.section(f"launches on {device.name}, {device.vector_cores} vector cores")
        agreed, failed = self._total(_AGREED), self._total(_FAILED)
        rest = self._counts.total() - agreed - failed
        write(f"{agreed + failed} compared: {agreed} agreed, {failed} failed; {rest} not compared")
        kernels = defaultdict(list)
        for (kernel, outcome), count in sorted(self._counts.items()):
            kernels[outcome].append(f"{kernel} ({count})")
        for outcome in sorted(kernels.keys() - {_AGREED}):
            heading = outcome if outcome == _FAILED else f"not compared, {outcome}"
            write(f"{heading}: {', '.join(kernels[outcome])}")
        for failure in self._outside_tests:
            write(failure, red=True)


def _settings(item: pytest.Item) -> tuple[Tolerance, str]:
    """From the test's markers. The nearest one wins for each keyword."""
    markers = list(item.iter_markers(_KEY))
    given = {key: value for marker in reversed(markers) for key, value in marker.kwargs.items()}
    reason = given.pop("skip", None)
    try:
        if any(marker.args for marker in markers) or given.keys() - {"ulps", "atol"}:
            raise ValueError("it takes only the keywords ulps, atol and skip")
        return Tolerance(**given), f"its test says so ({reason})" if reason else ""
    except ValueError as error:
        message = f"wrong use of the marker `{_KEY}`: {error}"
    pytest.fail(message, pytrace=False)
