"""Emitted text, kept for review. A change here shows only that the output moved: `make goldens`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from examples import kernels

GOLDENS = Path(__file__).parent / "goldens"
CASES = {
    "softmax": lambda: kernels.softmax(1000),
    "row_max_simt": lambda: kernels.reduce_tile((8, 128), (8,), "float32", "max", 1, simd=False),
}


@pytest.mark.parametrize("name", CASES)
def test_emitted_text_is_unchanged(request, name):
    path, source = GOLDENS / f"{name}.asc", CASES[name]().source
    if request.config.getoption("--update-goldens"):
        path.write_text(source, encoding="utf-8")
    assert source == path.read_text(encoding="utf-8")


def test_every_process_emits_the_same_text():
    script = "from examples.kernels import *; print(rms_norm(7168).source, quantize_fp8().source)"
    environment = {**os.environ, "PYTHONHASHSEED": "12345"}
    text = subprocess.check_output(
        [sys.executable, "-c", script], text=True, env=environment, cwd=GOLDENS.parents[2]
    )
    assert text == f"{kernels.rms_norm(7168).source} {kernels.quantize_fp8().source}\n"
