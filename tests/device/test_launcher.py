"""Hand-written text, from the toolkit to a result, on plain ACL memory."""

import dataclasses
import os
import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from ascend_lang.device import standalone, toolkit
from ascend_lang.device.entry import EntryParameter, EntryPoint
from ascend_lang.device.errors import DeviceError
from ascend_lang.hardware.dtypes import BF16, BOOL, E4M3, F16, F32, S8, S32, S64, U64
from tests.device.texts import SCALE

X = np.arange(24, dtype="float32")
EXPECTED = X * 0.5 - 3 + 7


def scaled(entry=SCALE, blocks=3, **options):
    y = np.zeros_like(X)
    standalone.run(entry, [X, -3, 0.5, y, 7 << 32], blocks, **options)
    return y


def failure(code, *args, **options):
    with pytest.raises(DeviceError) as caught:
        scaled(*args, **options)
    assert caught.value.code == code
    return str(caught.value)


def changed(**fields):
    return dataclasses.replace(SCALE, **fields)


def test_a_launch_gives_its_result_and_frees_what_it_took(acl, cann):
    before = len(acl.allocations), len(acl.streams)
    acl.thread.device = 2
    np.testing.assert_array_equal(scaled(device=1), EXPECTED)
    assert acl.thread.device == 2
    (launch,) = acl.launches
    assert (launch.device, launch.blocks, launch.ub_bytes) == (1, 3, 96)
    assert (len(acl.allocations), len(acl.streams)) == before
    (command,) = cann.builds
    assert "--cce-simd-vf-fusion=false" in command


def test_a_binary_is_built_and_loaded_once(acl, cann):
    entry = changed(source=SCALE.source + "// loaded once")
    for _ in range(2):
        scaled(entry)
    assert len(cann.builds) == acl.calls["aclrtBinaryLoadFromData"] == 1


def test_arrays_that_share_memory_share_it_on_the_device(acl):
    memory = np.arange(32, dtype="float32")
    standalone.run(SCALE, [memory[:16], 0, 2.0, memory[8:], 0], blocks=1)
    x, y = (acl.launches[0].arguments[name] for name in "XY")
    assert y - x == 32
    np.testing.assert_array_equal(memory[8:16], 2 * memory[:8])


def test_no_blocks_launch_nothing(acl):
    assert not scaled(blocks=0).any() and not acl.launches


def test_flags_reach_the_compiler(acl):
    entry = changed(source=SCALE.source.replace("* factor", "* FACTOR"), flags=("-DFACTOR=0.5f",))
    np.testing.assert_array_equal(scaled(entry), EXPECTED)


def test_arguments_are_aligned_to_their_size_and_to_four_bytes():
    elements = [S8, BOOL, F16, None, BF16, U64, E4M3, S32, F32]
    entry = EntryPoint("", "k", tuple(EntryParameter("p", element) for element in elements))
    values = [-2, True, 1.0, 0x1122334455, ml_dtypes.bfloat16(-2), 2**64 - 1, 448.0, -1, 0.5]
    assert entry.pack(values).hex(" ", 4) == (
        "fe000000 01000000 003c0000 00000000 55443322 11000000 00c00000 00000000 "
        "ffffffff ffffffff 7e000000 ffffffff 0000003f 00000000"
    )


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ([X, 0, 1.0, X], TypeError, "takes 5 arguments"),
        ([X, 1 << 15, 1.0, X, 0], ValueError, "does not fit"),
        ([X[::2], 0, 1.0, X, 0], TypeError, "`X` must be a contiguous"),
    ],
)
def test_wrong_arguments_are_refused_before_a_build(cann, args, error, message):
    with pytest.raises(error, match=message):
        standalone.run(SCALE, args, 1)
    assert not cann.builds


class TestTheDoubleNoticesAWrong:
    def test_order(self, acl):
        x, small, factor, y, large = SCALE.parameters
        with pytest.raises(DeviceError, match="is not in the memory of device 0"):
            entry = changed(parameters=(x, small, factor, large, y))
            standalone.run(entry, [X, -3, 0.5, 7 << 32, np.zeros_like(X)], 3)

    @pytest.mark.parametrize("element", [S32, S64])
    def test_width(self, acl, element):
        x, _, *rest = SCALE.parameters
        failure("acl-error", changed(parameters=(x, EntryParameter("small", element), *rest)))

    def test_alignment(self, acl, monkeypatch):
        monkeypatch.setattr("ascend_lang.device.entry._LEAST_ALIGNMENT", 1)
        pair = (EntryParameter("a", S8), EntryParameter("b", S8))
        text = 'extern "C" __global__ __vector__ void k(int8_t a, int8_t b) {}'
        with pytest.raises(DeviceError, match="data between the arguments"):
            standalone.run(EntryPoint(text, "k", pair), [1, 2], 1)

    def test_block_count(self, acl):
        assert (scaled(blocks=2) != EXPECTED).any()
        assert "out-of-bounds" in failure("acl-error", blocks=4)

    def test_size_of_the_ub(self, acl):
        assert "past 64 bytes of UB" in failure("acl-error", changed(ub_bytes=64))

    def test_stream(self, acl, monkeypatch):
        launch, other = standalone.Launcher.launch, acl.new_stream(0)
        monkeypatch.setattr(
            standalone.Launcher, "launch", lambda self, n, _, args: launch(self, n, other, args)
        )
        assert not scaled().any()


class TestErrors:
    @pytest.fixture(autouse=True)
    def nothing_is_launched(self, acl):
        yield
        assert not acl.launches

    @pytest.mark.parametrize("tool", ["bisheng", "ld.lld"])
    def test_a_missing_tool(self, cann, monkeypatch, tool):
        monkeypatch.setenv("PATH", str(cann.home / "lib64"))
        (cann.home / "bin" / tool).unlink()
        message = failure("no-toolkit")
        assert f"`{tool}`" in message and str(cann.home) in message and "set_env.sh" in message

    @pytest.mark.parametrize(
        ("script", "said"),
        [("#!/bin/sh\necho no libtinfo; exit 127", "no libtinfo"), ("\0\0", "cannot run")],
    )
    def test_a_compiler_that_does_not_run(self, cann, script, said):
        (cann.home / "bin" / "bisheng").write_text(script)
        assert said in failure("no-toolkit")

    def test_a_failed_build_has_the_compilers_message_and_the_python_line(self, cann):
        text = SCALE.source.replace("    for (", "#error too many registers\n    for (")
        message = failure("build-failed", changed(source=text))
        assert "kernel.asc:15:2: error: too many registers" in message
        assert message.splitlines()[1].startswith("  model.py:9 | x[i] = ")
        assert "model.py:7" not in message and not list(cann.cache.rglob("*.bin"))

    @pytest.mark.parametrize(
        ("script", "said"), [("exit 0", "ld.lld wrote nothing"), ("kill -11 $$", "signal 11")]
    )
    def test_a_failed_link(self, cann, script, said):
        (cann.home / "bin" / "ld.lld").write_text(f"#!/bin/sh\n{script}")
        assert said in failure("build-failed")

    def test_a_wrong_chip(self, cann):
        assert "device 3 is an Ascend910B4" in failure("wrong-chip", device=3)
        assert not cann.builds

    def test_a_missing_device(self):
        assert "ACL finds 5" in failure("no-device", device=5)

    def test_more_waiting_blocks_than_cores(self):
        message = failure("too-few-cores", changed(is_cooperative=True), blocks=57, device=1)
        assert "57 blocks" in message and "56 vector cores" in message

    def test_a_name_that_the_text_lacks(self):
        assert "no kernel shift" in failure("acl-error", changed(name="shift"))

    @pytest.mark.parametrize("name", ["aclrtMalloc", "aclrtLaunchKernelWithHostArgs"])
    def test_an_error_code(self, acl, name):
        acl.failures[name] = 207001
        message = failure("acl-error")
        assert f"{name} failed with ACL error 207001" in message and "EE9999" in message


def test_an_error_can_cross_between_processes():
    error = DeviceError("acl-error", "it failed", details=["why"], help="try this")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


@pytest.mark.parametrize("found_by", ["PATH", "ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"])
def test_the_toolkit_is_found_by_any_of_its_variables(cann, monkeypatch, found_by):
    for name in ("BISHENG_HOME", "ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", "")
    monkeypatch.chdir(cann.home.parent)  # the name starts with a dash
    monkeypatch.setenv(found_by, cann.home.name + "/bin" * (found_by == "PATH"))
    found = toolkit.find_toolkit()
    assert (found.compiler, found.linker) == (cann.home / "bin/bisheng", cann.home / "bin/ld.lld")
    assert found.compiler_version.startswith("clang version 15")
    assert found_by == "PATH" or found.release == "9.1.0"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_gets_an_error_and_no_hang(acl):
    scaled()
    if not (child := os.fork()):
        try:
            failure("forked")
            os._exit(0)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def test_without_acl_the_error_says_what_to_install(tmp_path):
    script = "from ascend_lang.device import standalone; standalone.device_count()"
    environment = os.environ | {"ASCEND_HOME_PATH": str(tmp_path), "ASCEND_TOOLKIT_HOME": ""}
    environment.pop("LD_LIBRARY_PATH", None)
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True)
    assert b"error[no-toolkit]: a launch on an NPU needs CANN's libascendcl.so" in done.stderr
