"""The C launchers, built with g++ and run against the double of ACL, which emulates the text."""

import ctypes
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ascend_lang.hardware.dtypes import ALL_TYPES
from tests.cli.export.conftest import WARNINGS, Launchers, on_device
from tests.cli.export.kernels import BY_NAME, SCALAR_TYPES
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import same

X = np.arange(5 * 12, dtype="float32").reshape(5, 12)


@pytest.fixture
def call(project, launchers_file, acl):
    acl.thread.device = 0
    return Launchers(project, launchers_file)


@pytest.fixture
def stream(acl):
    return acl.new_stream(0)


def test_a_c_program_can_use_the_header(project, launchers_file):
    text = """#include <complex.h>
    #include "demo_launchers.h"
    int main(void) { return demo_vector_cores(0) != DEMO_BAD_ARGUMENT || !demo_last_error(); }"""
    command = ["gcc", "-std=c99", "-pedantic", *WARNINGS, f"-I{project / 'include'}", "-xc", "-"]
    command += ["-xnone", launchers_file, "-Wl,--allow-shlib-undefined", "-o", project / "main"]
    assert subprocess.run(command, input=text, text=True).returncode == 0


def test_each_launch_matches_its_kernel_as_it_was_tested(project):
    for name, kernel in BY_NAME.items():
        assert (project / "kernels" / f"{name}.asc").read_text() == kernel.source
    text = (project / "src/start/scalars.asc").read_text()
    named = re.findall(r".?(?:bfloat16_t|fp8_\w+).?", re.sub("//.*", "", text))
    assert named == ["<bfloat16_t>", "<fp8_e4m3fn_t>", "<fp8_e5m2_t>"]  # only through templates
    assert_valid_cxx(re.sub("<<<.*>>>", "", text).replace("../..", str(project)))


def test_sizes_strides_blocks_and_the_stream(call, acl, stream):
    x, y = on_device(X), on_device(np.zeros((5, 8), "float32"))
    assert call("launch_scale", stream, x, y, 3.0, 100.0, 5, 12) is None
    same(y, 0)  # it has not waited
    acl.synchronise(stream)
    same(y, np.minimum(X[:, :8] * 3, 100))
    (launch,) = acl.launches
    assert (launch.stream, launch.blocks, launch.ub_bytes) == (stream, 3, BY_NAME["scale"].ub_bytes)


def test_no_blocks_is_no_launch(call, acl, stream):
    assert call("launch_scale", stream, None, None, 1.0, 1.0, 0, 8) is None
    assert not acl.launches


def test_scalars_of_every_type(call, acl, stream):
    half = 1 + 2**-11 + 2**-40  # through a float, it would round down
    given = [-128, 2**62, True, half, 255, 0.1, -7, -3.3, 2**64 - 1, 65535, 1e6, -9, -np.inf, 2**31]
    y = on_device(np.int64([0]))
    assert call("launch_scalars", stream, *given, y) is None
    acl.synchronise(stream)
    assert y[0] == 2**62 - 128
    wanted = [*given[:3], 1 + 2**-10, *given[4:10], 448, *given[11:]]
    got = list(acl.launches[0].arguments.values())[:-1]
    assert got == [ALL_TYPES[t].numpy.type(n) for t, n in zip(SCALAR_TYPES, wanted, strict=True)]


def test_bad_arguments_launch_nothing(call, acl, stream):
    x, y = on_device(X), on_device(X)
    problems = {
        "`rows` must not be negative, got -1": (x, y, 1, 1, -1, 8),
        "`step` must not be negative": (x, y, 1, 1, 5, -8),
        "`Y` cannot be NULL": (x, None, 1, 1, 5, 8),
        "address of `X` must be a multiple of 4": (x.ctypes.data + 2, y, 1, 1, 5, 8),
        "with the strides (4, 1), elements of `X` share memory": (x, y, 1, 1, 5, 4),
        "`X` would have more than 2^63 bytes": (x, y, 1, 1, 5, 2**62),
        "launch 65536 blocks": (x, y, 1, 1, 2 * 65536, 8),
    }
    for problem, args in problems.items():
        said = call("launch_scale", stream, *args)
        assert said.startswith("BAD_ARGUMENT scale: ") and problem in said
    said = call("launch_halves", stream, x, 0, y, None, y, 2**30)
    assert re.search(r"cannot work out `.*n.* \+ 1` for these arguments: it overflows", said)
    assert "no blocks, so nothing would write `Y`" in call("launch_meet", stream, y, 0)
    assert not acl.launches


def test_a_stock_kernel_refuses_an_overlap_that_would_change_its_result(call, acl, stream):
    x = on_device(np.zeros(16, "float32"))
    assert "`B` overlaps `A`" in call("launch_stock", stream, x, x[7:])
    assert call("launch_stock", stream, x, x) is call("launch_stock", stream, x, x[8:]) is None
    acl.synchronise(stream)
    same(x, [1] * 8 + [2] * 8)


@pytest.mark.parametrize(("device", "cores"), [(0, 64), (1, 56), (2, 72), (4, 4)])
def test_the_cores_are_those_of_the_current_device(call, acl, device, cores):
    acl.thread.device, stream, count = device, acl.new_stream(device), ctypes.c_int32()
    assert call("vector_cores", ctypes.byref(count)) is None and count.value == cores
    y = on_device(np.zeros(cores, "int32"), device)
    said = call("launch_meet", stream, y, cores + 1)
    assert re.match(f"TOO_FEW_CORES meet: its {cores + 1} blocks .* on {cores} vector cores", said)
    assert call("launch_meet", stream, y, cores) is None
    acl.synchronise(stream)
    same(y, cores)


def test_a_kernel_on_the_cube_has_a_block_for_each_cube_core(call, acl):
    acl.thread.device, stream = 4, acl.new_stream(4)
    x, y = (on_device(np.arange(16, dtype="float32").reshape(4, 4), 4) for _ in range(2))
    said = call("launch_square", stream, x, y, 1)
    assert re.match("TOO_FEW_CORES square: its 3 blocks .* on 2 cube cores", said)
    assert call("launch_square", stream, x, y, 0) is None
    acl.synchronise(stream)
    same(y, x @ x)


def test_failures_of_the_device(call, acl, stream):
    args = ("launch_add_into", stream, on_device(X), on_device(X), None, 1, 0)
    acl.failures["aclrtLaunchKernelWithHostArgs"] = 507899
    assert "RUNTIME_ERROR add_into: the launch failed with 507899: EE9999" in call(*args)
    acl.thread.last_error = 107000  # of some earlier call
    assert call(*args) is None
    acl.thread.device = 3
    assert call(*args).startswith("WRONG_CHIP add_into: device 3 is an Ascend910B4")
    del acl.thread.device
    assert "aclrtGetDevice failed with 107002" in call(*args)


def test_a_launch_can_be_captured(call, acl, stream):
    a, b = on_device(np.zeros((1, 4), "float32")), on_device(np.ones((1, 4), "float32"))
    call("launch_add_into", stream, a, b, None, 1, 0)  # the double loads a binary at first use
    acl.streams[stream].graph = graph = []
    try:
        assert call("launch_add_into", stream, a, b, None, 1, 0) is None
    finally:
        acl.streams[stream].graph = None
    acl.streams[stream].tasks += graph * 3
    acl.synchronise(stream)
    same(a, 4)


def test_threads_keep_their_own_devices_and_messages(call, acl):
    def work(number):
        acl.thread.device = device = number % 3
        stream, y = acl.new_stream(device), on_device(np.zeros((5, 8), "float32"), device)
        assert call.library.demo_launch_scale(stream, None, None, 1, 1, -1 - number, 8) == 1
        assert call("launch_scale", stream, on_device(X, device), y, number, 1e9, 5, 12) is None
        acl.synchronise(stream)
        same(y, X[:, :8] * number)
        return call.library.demo_last_error().split()[-1]

    with ThreadPoolExecutor(6) as pool:
        assert list(map(int, pool.map(work, range(6)))) == [-1, -2, -3, -4, -5, -6]
