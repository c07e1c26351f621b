import gc

import numpy as np
import pytest

pytest_plugins = ["pytester"]


def pytest_addoption(parser):
    parser.addoption("--update-goldens", action="store_true", help="rewrite the golden files")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through every module and test again
