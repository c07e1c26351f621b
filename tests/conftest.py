import gc

import numpy as np
import pytest

import ascend_lang as al
from tests import modes

pytest_plugins = ["pytester"]


def pytest_addoption(parser):
    parser.addoption("--update-goldens", action="store_true", help="rewrite the golden files")
    parser.addoption("--compare-modes", action="store_true", help="also run in reference mode")


@pytest.fixture(autouse=True)
def compare_modes(request, monkeypatch):
    if request.config.getoption("--compare-modes"):
        monkeypatch.setattr(al.Kernel, "__call__", modes.comparing(al.Kernel.__call__))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through every module and test again
