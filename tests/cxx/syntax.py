"""Checks that emitted text is valid C++17, against the declarations in `include`."""

import shutil
import subprocess
from pathlib import Path

import pytest

INCLUDE = Path(__file__).parent / "include"


def cxx_errors(source):
    """What g++ says about `source`: nothing, if it is valid."""
    if shutil.which("g++") is None:
        pytest.skip("g++ is not installed")
    flags = ["-std=c++17", "-fsyntax-only", "-Werror=narrowing", "-Werror=overflow"]
    command = ["g++", *flags, f"-I{INCLUDE}", "-x", "c++", "-"]
    result = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    return result.stderr if result.returncode else ""


def assert_valid_cxx(source):
    errors = cxx_errors(source)
    assert not errors, f"{errors[:4000]}\n{source}"
