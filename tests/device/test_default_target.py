"""The default target is an attached device, else the 64-core part."""

import subprocess
import sys

import pytest

from ascend_lang.hardware.target import Target
from tests.device.doubles.runtime import DEVICES_VARIABLE


@pytest.mark.parametrize(
    ("devices", "name", "cores"),
    [
        ("Ascend950PR_9579:56,Ascend950PR_9599:72", "Ascend950PR_9579", 56),
        ("Ascend950DT_950x:48", "Ascend950DT_950x", 48),
        ("Ascend910B4:40", "Ascend950PR_9589", 64),
        ("", "Ascend950PR_9589", 64),
    ],
)
def test_the_first_device_is_the_default(acl, monkeypatch, devices, name, cores):
    monkeypatch.setenv(DEVICES_VARIABLE, devices)
    target = Target()
    assert (target.name, target.vector_cores) == (name, cores)
    assert Target("ascend") == Target(name) == Target(target) == target
    assert Target("Ascend950PR_9599").vector_cores == 72
    assert not acl.calls  # this process can still fork


def test_a_broken_runtime_does_not_stop_the_emulator(cann):
    cann.library.write_text("not a library")
    assert Target().vector_cores == 64


def test_without_cann_nothing_is_started_or_imported(monkeypatch, tmp_path):
    for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    script = (
        "import subprocess, sys; subprocess.Popen = None\n"
        "import ascend_lang as al; print(al.Target().vector_cores, 'torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "64 False\n"
