"""An exported project, against the vendor's headers and CMake rules.

    TORCH_NPU=FOLDER SHMEM=CHECKOUT ASC_DEVKIT=CHECKOUT pytest -m vendor_headers

FOLDER is the `torch_npu` package, installed or only unpacked. A test without its path is skipped.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from ascend_lang.hardware.toolchain import BISHENG_FLAGS
from tests.cli.export.conftest import WARNINGS
from tests.device.doubles import host_compiler

pytestmark = pytest.mark.vendor_headers


def vendors(variable):
    if not (folder := os.environ.get(variable)):
        pytest.skip(f"set {variable}")
    return Path(folder).absolute()


def assert_compiles(project, file, standard, *folders):
    command = ["g++", f"-std={standard}", "-fsyntax-only", *WARNINGS, "-Iinclude", file]
    command += [f"-isystem{folder / 'include'}" for folder in folders]
    assert subprocess.run(command, cwd=project).returncode == 0


def test_the_launchers(project):
    assert_compiles(project, "src/launchers.cpp", "c++17", vendors("TORCH_NPU"), vendors("SHMEM"))


def test_the_binding(project, torch):
    folders = vendors("TORCH_NPU"), Path(torch.__file__).parent
    assert_compiles(project, "src/torch/operators.cpp", "c++20", *folders)


def test_the_build(cli, cann, monkeypatch):
    modules = vendors("ASC_DEVKIT") / "cmake/asc/asc_modules"
    # The vendor's rules do not quote their paths, so this toolkit has a plain one.
    home = Path("cann").absolute()
    home.mkdir()
    (home / "lib64").symlink_to(cann.library.parent)
    (home / "include").symlink_to(vendors("TORCH_NPU") / "include")
    (home / "asc-config.cmake").write_text(f"list(APPEND CMAKE_MODULE_PATH [[{modules}]])")
    compiler = shlex.join([sys.executable, host_compiler.__file__])
    (home / "bisheng").write_text(f'#!/bin/sh\nexec {compiler} "$@"\n')
    (home / "bisheng").chmod(0o755)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))

    cli("export kernels.py:softmax cols=8 kernels.py:rms_norm cols=8 -o", Path("my ops"))
    subprocess.run(["cmake", "-S", "my ops", "-B", "build", f"-DASC_DIR={home}"], check=True)
    log = subprocess.check_output(["cmake", "--build", "build", "--verbose"], text=True)
    (line,) = (
        each for each in log.splitlines() if "--asc-aicore-lang" in each and "softmax" in each
    )
    assert all(f" {flag} " in line for flag in BISHENG_FLAGS) and line.rfind("-O3") < line.find(
        "-O2"
    )
    symbols = subprocess.check_output(["nm", "-D", "build/libmy_ops_launchers.so"], text=True)
    assert " T my_ops_launch_softmax\n" in symbols and " T my_ops_launch_rms_norm\n" in symbols
