import gc
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import compiler
from tests import modes, snapshots

pytest_plugins = ["pytester", "tests.device.doubles.fixtures"]

# For each kind of slow test: of how many cases in a table `make test` runs one.
THINNED = {
    "tests/collectives/": 6,
    "tests/doctor/test_probes.py": 4,
    "tests/emulator/checks/test_coherence_tables.py": 3,
    "tests/emulator/ops/register/test_aliases.py": 4,
    "tests/hardware/test_isa.py": 3,
    "tests/kernels/test_sorting.py": 9,
    "tests/kernels/": 5,
    "tests/language/test_pointers.py::test_a_table": 4,
    "tests/language/test_python_syntax.py::test_long": 4,
    "tests/library/": 6,
    "tests/tir_passes/numerics/": 6,
    "tests/tir_passes/": 5,
}
PAST_FAULTS = "tests/kernels/test_known_faults.py", "tests/kernels/test_regressions.py"


def pytest_addoption(parser):
    parser.addoption("--update-goldens", action="store_true", help="rewrite the golden files")
    parser.addoption("--compare-modes", action="store_true", help="also run in reference mode")
    parser.addoption("--save-text", type=Path, help="a folder for the text of every kernel")


@pytest.fixture(autouse=True)
def compare_modes(request, monkeypatch):
    if request.config.getoption("--compare-modes"):
        monkeypatch.setattr(al.Kernel, "__call__", modes.comparing(al.Kernel.__call__))


@pytest.fixture(autouse=True)
def save_text(request, monkeypatch):
    if folder := request.config.getoption("--save-text"):
        monkeypatch.setattr(compiler, "lower", snapshots.saving(compiler, folder))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def pytest_itemcollected(item):
    if "torch" in item.fixturenames:
        item.add_marker("torch")
    # Our own text must draw no warning. The emulator's tests have text that is written by hand.
    if not item.nodeid.startswith("tests/emulator/"):
        strict = pytest.mark.filterwarnings("error::ascend_lang.emulator.DeviceWarning")
        item.add_marker(strict, append=False)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Compiling is slow, so a table of kernels leaves most of its cases to `make sweep`."""
    tables = defaultdict(list)
    for item in items:
        if not item.nodeid.startswith(PAST_FAULTS) and not item.get_closest_marker("sweep"):
            tables[item.nodeid.partition("[")[0]].append(item)
    for name, cases in tables.items():
        share = next((share for start, share in THINNED.items() if name.startswith(start)), 1)
        for case in set(cases) - set(random.Random(name).sample(cases, -(-len(cases) // share))):
            case.add_marker("sweep")


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through every module and test again
    gc.set_threshold(20_000)  # the compiler makes many small objects, and few cycles
