import numpy as np
import pytest

pytest_plugins = ["pytester"]


def pytest_addoption(parser):
    parser.addoption("--update-goldens", action="store_true", help="rewrite the golden files")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
