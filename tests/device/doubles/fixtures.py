"""`cann` is a machine with the toolkit and devices, `acl` its runtime, and `npu` adds torch_npu."""

import contextlib
import shutil
import sys

import pytest

from ascend_lang.device import acl as binding
from ascend_lang.device import toolkit
from ascend_lang.hardware import installation
from tests.device.doubles.cann import Cann, compile_acl
from tests.device.doubles.runtime import RUNTIME


def forget_the_machine():
    """As if this were a new process."""
    for memo in (toolkit.find_toolkit, binding.load, installation.attached_part):
        memo.cache_clear()


@pytest.fixture(scope="session")
def acl_library(tmp_path_factory):
    if shutil.which("g++") is None:
        pytest.skip("g++ is not installed")
    return compile_acl(tmp_path_factory.mktemp("acl") / "libascendcl.so")


@pytest.fixture
def cann(acl_library, tmp_path_factory):
    # Every test has a path that a shell would take apart.
    double = Cann(tmp_path_factory.mktemp("cann") / "-o 'CANN\" $(9) 昇腾", acl_library)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in double.environment.items():
            patch.setenv(name, value)
        forget_the_machine()
        yield double
    forget_the_machine()


@pytest.fixture
def acl(cann):
    """The state of the ACL double, with empty logs. The calling thread has no device yet."""
    for log in (RUNTIME.calls, RUNTIME.launches, RUNTIME.failures, vars(RUNTIME.thread)):
        log.clear()
    yield RUNTIME
    for stream in RUNTIME.streams.values():
        stream.tasks.clear()


@pytest.fixture
def npu(acl, torch):
    """The module `torch_npu`. `tensor.to("npu:1")` then works."""
    from tests.device.doubles import torch_npu

    with contextlib.closing(torch_npu.install()):
        yield sys.modules["torch_npu"]
