import json
import os
import platform
from pathlib import Path

import pytest

from ascend_lang.device.launcher import Device
from ascend_lang.doctor import machine
from ascend_lang.doctor.catalogue import PROBES, UNPROBED
from ascend_lang.doctor.outcomes import outcome_of
from ascend_lang.doctor.report import anonymous
from tests.cli.conftest import cli  # noqa: F401
from tests.device.doubles.kernels import BUGS_VARIABLE, CRASH, HANG
from tests.device.doubles.runtime import DEVICES_VARIABLE

REPORT = Path("ascend-lang-doctor.json")


@pytest.fixture
def doctor(cli, monkeypatch, request):  # noqa: F811
    """Runs the command. Importing torch is slow, so only the sweep lets it find that."""
    if not request.node.get_closest_marker("sweep"):
        monkeypatch.setattr(machine, "_package", lambda *_: machine.Finding("absent", ""))
    return lambda *words, status=0: cli("doctor", *words, status=status)


def states(path=REPORT):
    return {name: each["state"] for name, each in json.loads(path.read_text())["probes"].items()}


def test_a_machine_with_nothing_is_not_broken_and_is_no_pass(doctor, monkeypatch, tmp_path):
    for name in ("ASCEND_HOME_PATH", "BISHENG_HOME", "LD_LIBRARY_PATH", "PATH"):
        monkeypatch.setenv(name, str(tmp_path / "nothing"))
    out = doctor().out
    assert out.splitlines()[-1].startswith("NO PROBE RAN, because there is no Ascend 950")
    assert "pass" not in out and not REPORT.exists()
    for part in ("toolkit", "compiler", "runtime", "torch", "torch_npu", "devices"):
        assert [part, "absent"] in [line.split()[:2] for line in out.splitlines()]

    doctor("-o other.json")
    assert states(Path("other.json")) == dict.fromkeys([*PROBES, *UNPROBED], "not run")
    assert "did you mean `launch`" in doctor("--probe lanch", status=2).err
    assert "two devices" in doctor("--probe peer-copy", status=2).err
    assert "there is none" in doctor("--device 0", status=2).err
    assert "--timeout" in doctor("--timeout 0", status=2).err


def test_another_chip_runs_no_probe(doctor, cann, monkeypatch):
    monkeypatch.setenv(DEVICES_VARIABLE, "Ascend910B4:40")
    out = doctor().out
    assert "CANN 9.1.0" in out and "it builds a kernel" in out and "Ascend910B4" in out
    assert "NO PROBE RAN" in out and len(cann.builds) == 1


def test_a_broken_compiler_and_runtime_are_named(doctor, cann):
    (cann.home / "bin/ld.lld").write_text('#!/bin/sh\necho "$0: no such emulation"\nexit 3\n')
    cann.library.write_text("no library")
    result = doctor(status=1)
    assert "broken: compiler, runtime" in result.err and "NO PROBE RAN" in result.out
    report = REPORT.read_text()
    assert "no such emulation" in json.loads(report)["found"]["compiler"]["detail"]
    assert "pytest" not in report and "$(9)" not in report  # both are in CANN's path


def test_a_package_that_cannot_be_imported_is_broken(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("__version__ = '2.13.0'")
    (tmp_path / "torch_npu.py").write_text("raise ImportError('libhccl.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    found, _ = machine.examine(60)
    assert found["torch"][:2] == ("found", "2.13.0")
    assert found["torch_npu"].state == "broken" and "libhccl.so" in found["torch_npu"].detail


def test_failed_probes_are_named_and_stop_no_other(doctor, cann, monkeypatch):
    bugs = {"x[1] >> 1": "x[1] >> 2", "uint16_t g": CRASH}
    monkeypatch.setenv(BUGS_VARIABLE, json.dumps(bugs))
    chosen = ["arguments", "printf", "stream-order", "conversions"]
    result = doctor("--device 4", *(f"--probe {name}" for name in chosen), status=1)
    assert "probes that failed: arguments, conversions" in result.err
    assert f"1 passed, 2 failed, {len(PROBES) + len(UNPROBED) - 3} not run" in result.out
    assert not cann.cache.exists()

    report = json.loads(REPORT.read_text())
    assert (report["version"], report["probed_device"]) == (1, 4)
    assert report["devices"][1] == {"number": 1, "name": "Ascend950PR_9579", "vector_cores": 56}
    assert [states()[name] for name in chosen] == ["failed", "passed", "not run", "failed"]
    assert "signal 9" in report["probes"]["arguments"]["detail"]
    assert "[1]: got -2, expected -4" in report["probes"]["conversions"]["detail"]
    assert report["probes"]["peer-copy"]["detail"] == UNPROBED["peer-copy"]


@pytest.mark.parametrize(
    ("bug", "seconds", "detail"),
    [(HANG, 1, "had not ended after 1 seconds"), ("//", 60, "did not print")],
)
def test_a_hang_and_a_missing_line_fail(bug, seconds, detail, cann, monkeypatch):
    monkeypatch.setenv(BUGS_VARIABLE, json.dumps({"printf(": bug}))
    outcome = outcome_of(PROBES["printf"], Device(4, "Ascend950DT_950x", 4), seconds)
    assert outcome.state == "failed" and detail in outcome.detail


def test_messages_lose_what_is_private(monkeypatch):
    monkeypatch.setattr(platform, "node", lambda: "gpu-7.corp.example")
    private = {"HOME": "/home/li wei", "LOGNAME": "li", "HF_TOKEN": "abc1", "URL": "https://a:b@c"}
    monkeypatch.setattr(os, "environ", private | {"TERM": "dumb"})
    message = (
        "li@gpu-7 (gpu-7.corp.example, 10.1.2.3): /home/li wei/secret/x.h:3: abc1 at "
        "https://a:b@c; -I/data/team/include/ '/opt/acme/libx.so' "
        "linking kernel.asc:12, a dumb 15.0.5 and 1 / 2"
    )
    assert anonymous(message) == (
        "<hidden>@<hidden> (<hidden>, <hidden>): <hidden>.../x.h:3: <hidden> at <hidden>; "
        "-I.../ '.../libx.so' linking kernel.asc:12, a dumb 15.0.5 and 1 / 2"
    )


@pytest.mark.sweep
def test_every_probe_passes_in_its_own_process(doctor, cann, monkeypatch, torch):
    monkeypatch.syspath_prepend(cann.home / "python")
    doctor("--device 4")
    assert states() == dict.fromkeys(PROBES, "passed") | dict.fromkeys(UNPROBED, "not run")
