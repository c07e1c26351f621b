import importlib.metadata
import os

import pytest

from examples.kernels import softmax


@pytest.fixture
def run(pytester):
    installed = importlib.metadata.entry_points(group="pytest11", name="ascend_lang")
    plugin = [] if installed else ["-p", "ascend_lang.pytest_plugin"]
    return lambda *options: pytester.runpytest_inprocess(*plugin, *options)


def test_a_fault_shows_both_lines_and_saves_the_text(pytester, run):
    source = softmax(8).source.replace("WaitFlag<HardEvent::MTE2_V>", "//")
    pytester.makepyfile("""
        import numpy as np
        from examples.kernels import softmax

        def test_racy():
            source = softmax(8).source.replace("WaitFlag<HardEvent::MTE2_V>", "//")
            softmax(8).with_source(source)(np.ones((2, 8), "float32"))

        def test_wrong():
            kernel = softmax(8)
            assert kernel(np.ones((2, 8), "float32")).sum() == 0

        def test_unrelated():
            assert False
    """)
    result = run()
    result.assert_outcomes(failed=3)
    result.stdout.re_match_lines([r".*fault\[race\]", r".*:\d+ \| .*", r".*from kernels.py:\d+"])
    result.stdout.no_fnmatch_line("*execution*.py*")
    racy, wrong = sorted(pytester.path.rglob("*.asc"))
    assert (racy.read_text(), wrong.read_text()) == (source, softmax(8).source)
    result.stdout.fnmatch_lines([f"saved {racy}"])


def test_the_reference_option_lasts_for_the_run(pytester, run, monkeypatch):
    monkeypatch.delenv("ASCEND_LANG_MODE", raising=False)
    pytester.makepyfile(
        "import os\ndef test(): assert os.getenv('ASCEND_LANG_MODE') == 'reference'"
    )
    run("--ascend-reference").assert_outcomes(passed=1)
    assert "ASCEND_LANG_MODE" not in os.environ
    run().assert_outcomes(failed=1)


def test_it_stops_at_a_nan_and_shows_the_tiles(pytester, run):
    pytester.makepyfile("""
        import numpy as np
        from examples.kernels import softmax

        def test():
            softmax(3)(np.float32([[1, np.inf, 2]]))
    """)
    run().assert_outcomes(passed=1)
    result = run("--ascend-stop-at=nan")
    result.stdout.fnmatch_lines(
        [
            "*makes nan from inf and inf",
            "*tiles of core 0*",
            "x: float32[[]*, 3], * undefined from [[]1, 0], 1 infinite from [[]0, 1]",
            "* 1.0 * inf * 2.0]",
            "* -- * -- * --]*",
        ]
    )
    assert "ASCEND_LANG_STOP_AT" not in os.environ
