"""Each probe passes on the double of a device, and fails on one that is wrong."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from ascend_lang.device import launcher
from ascend_lang.device.errors import DeviceError
from ascend_lang.device.launcher import Device
from ascend_lang.doctor import host_code, scenarios
from ascend_lang.doctor.catalogue import PROBES, UNPROBED
from ascend_lang.doctor.probe import BYTES, Gives, Text, require
from ascend_lang.emulator import RULE_CODES
from tests.cxx.syntax import assert_valid_cxx
from tests.device.doubles.kernels import BUGS_VARIABLE

ROOT = Path(__file__).parents[2]
DEVICE = Device(4, "Ascend950DT_950x", 4)
SIMPLE = {name: probe.check for name, probe in PROBES.items() if isinstance(probe.check, Gives)}
TEXTS = [*(check.text for check in SIMPLE.values()), scenarios.TRAP, scenarios.ADD]

pytestmark = pytest.mark.filterwarnings("error::ascend_lang.emulator.DeviceWarning")


@pytest.fixture
def bugs(acl, monkeypatch):
    """Makes the device read other text than it was given."""

    def install(replacements):
        monkeypatch.setenv(BUGS_VARIABLE, json.dumps(replacements))
        monkeypatch.setattr(launcher, "_loaded", {})

    return install


def rows_under(heading):
    page = (ROOT / "docs/device-rules.md").read_text(encoding="utf-8")
    lines = page.partition(f"{heading}\n")[2].splitlines()
    rows = [line[2:-2].split(" | ") for line in lines if line.startswith("| ")]
    return [row for row in rows if row[0] not in ("Probe", "Name")]


def test_the_manual_lists_exactly_the_probes():
    assert [row[0] for row in rows_under("## Assumptions")] == [
        f"`{name}`" for name in (*PROBES, *UNPROBED)
    ]
    assert {row[0].strip("`"): row[2] for row in rows_under("### Without a probe")} == UNPROBED


def test_the_manual_lists_every_rule_that_the_emulator_reports():
    page = (ROOT / "docs/device-rules.md").read_text(encoding="utf-8")
    assert (
        set(RULE_CODES) - set(re.findall(r"`([a-z-]+)`", page.partition("## Assump")[0])) == set()
    )


def test_every_file_is_a_probe():
    folder = ROOT / "ascend_lang/doctor/probes"
    files = [*(text.file for text in TEXTS), "host/kernel", "host/launch"]
    assert set(folder.rglob("*.asc")) == {folder / f"{file}.asc" for file in files}


def test_the_texts_are_valid_cxx():
    """One run of g++ checks them all, each in a namespace and with its own macros."""
    parts = ['#include "kernel_operator.h"\n#include "simt_api/asc_simt.h"']
    for number, text in enumerate(TEXTS):
        source = text.entry.source.replace('extern "C"', "")
        undefined = [f"#undef {name}" for name in re.findall(r"#define (\w+)", source)]
        parts += [f"namespace probe{number} {{", source, "}", *undefined]
    assert_valid_cxx("\n".join(parts).replace("printf(", "AscendC::printf("))


@pytest.mark.parametrize("name", SIMPLE)
def test_it_passes_and_notices_any_wrong_result(name, acl, monkeypatch):
    check, results, run = SIMPLE[name], [], Text.run
    monkeypatch.setattr(Text, "run", lambda *args: results.append(run(*args)) or results[-1])
    check(DEVICE)
    assert len(acl.launches) == len(check.cases)

    expected = check.cases[0][1]
    for byte in {expected.itemsize - 1, expected.nbytes - 1, BYTES - 1}:
        wrong = results[0].copy()
        wrong[byte] ^= 0x40
        monkeypatch.setattr(Text, "run", lambda *args, wrong=wrong: wrong)
        with pytest.raises(AssertionError):
            Gives(check.text, check.cases[:1], check.ulps)(DEVICE)


# What a device would do on which the assumption is false.
FALSE_ASSUMPTIONS = {
    "arguments": {"int8_t a, bool b": "int8_t b, int8_t a"},
    "conversions": {"x[1] >> 1": "(int32_t)((uint32_t)x[1] >> 1)"},
    "contraction": {"y[threadIdx.x] = x[0] * x[0] + x[1]": "y[threadIdx.x] = fmaf(*x, *x, x[1])"},
    "bfloat16-nan": {"gm(X).GetValue(1)": "(bfloat16_t)0.0f"},
    "nested-loops": {"LOOP(a, m) LOOP(b, n) ": ""},
    "unaligned-copy": {"row{1, 101,": "row{1, 128,"},
    "half-overflow": {"SetCtrlSpr<48, 48>(1)": ""},
    "fp8-nan": {"SetCtrlSpr<50, 50>(1)": ""},
    "control-bits": {"const int64_t digits": "start(); const int64_t digits"},
    "partial-store": {"stream, count": "stream, 64"},
    "special-values": {"Duplicate(a, minus_zero)": "Duplicate(a, 0.0f)"},
    "resident-blocks": {"mark);": "mark - 1);"},
    "warp-spin": {"polls < 1000000": "false", "(int32_t)threadIdx.x / 32;": "0;", "64)": "32)"},
    "trap": {"Trap();": ""},
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", FALSE_ASSUMPTIONS)
def test_it_fails_where_its_assumption_is_false(name, bugs):
    bugs(FALSE_ASSUMPTIONS[name])
    with pytest.raises(AssertionError):
        PROBES[name].check(DEVICE)


def test_a_zero_of_the_other_sign_is_wrong():
    with pytest.raises(AssertionError, match=r"zeros at \[1\] have the other sign"):
        require(np.float32([-0.0, 0.0]).view("u1"), np.float32([-0.0, -0.0]))


def test_trap(bugs):
    scenarios.trap(DEVICE)
    bugs({"X[0] != 0": "true"})  # an error in each launch is no sign that the trap works
    with pytest.raises(DeviceError):
        scenarios.trap(DEVICE)


@pytest.mark.sweep
def test_library(bugs):
    scenarios.library(DEVICE)
    bugs({"Reg::Exp(": "Reg::Abs(", "Reg::ExpSub(": "Reg::Sub("})
    with pytest.raises(AssertionError, match="float32 elements differ"):
        scenarios.library(DEVICE)


def test_host_types(bugs):
    host_code.host_types(DEVICE)
    bugs({"reinterpret_cast<uint16_t&>(a)": "(uint16_t)0"})
    with pytest.raises(AssertionError, match="got 0, expected 49184"):
        host_code.host_types(DEVICE)


def test_launch_error(acl, monkeypatch):
    host_code.launch_error(DEVICE)
    monkeypatch.setattr(acl, "aclrtGetLastError", lambda level: 0)
    with pytest.raises(AssertionError, match="left no error"):
        host_code.launch_error(DEVICE)


def test_stream_order(npu, monkeypatch):
    scenarios.stream_order(DEVICE)
    monkeypatch.setattr(npu._C, "_npu_getCurrentRawStream", npu._C._npu_getCurrentRawStreamNoWait)
    with pytest.raises(AssertionError, match="expected 1200"):
        scenarios.stream_order(DEVICE)


def test_graph_capture(npu, monkeypatch):
    scenarios.graph_capture(DEVICE)
    monkeypatch.setattr(npu.npu.NPUGraph, "replay", lambda graph: None)
    with pytest.raises(AssertionError, match="expected 321"):
        scenarios.graph_capture(DEVICE)
