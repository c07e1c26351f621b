"""The collectives need every wait in their text, and the mesh reports each one that goes."""

import re

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.emulator import Fault
from tests.tir_passes.sync.mutations import survivors

POLL = r"  ASCEND_LANG_WAIT\(.*;"
SIGNAL = r"  ASCEND_LANG_SIGNAL\(.*;"
DRAIN = r"PipeBarrier<PIPE_ALL>\(\);(?=\s+ASCEND_LANG_SIGNAL)"
WAIT_FLAG = r"WaitFlag<.*;"

SHARDS = [np.ones(2 * 9 * 8192, "float32")] * 2
STATE = [[np.ones((8, cols), "float32")] * 7 for cols in (128, 32, 32)]
COLLECTIVES = {
    "all_reduce": (2, lambda mesh: al.collectives.all_reduce(mesh, SHARDS)),
    "reduce_scatter": (2, lambda mesh: al.collectives.reduce_scatter(mesh, SHARDS, 0)),
    "reduce_to_root": (7, lambda mesh: al.collectives.reduce_to_root(mesh, *STATE, 1)),
}


class EditingMesh(al.Mesh):
    def __init__(self, devices, text):
        super().__init__(devices)
        self.text = text

    def launch(self, kernel, *args, **options):
        return super().launch(kernel.with_source(self.text), *args, **options)


def faults_without_each(pattern, name):
    devices, collective = COLLECTIVES[name]
    collective(mesh := al.Mesh(devices))
    source, faults = mesh.last_kernel.source, []
    for match in re.finditer(pattern, source):
        with pytest.raises(Fault) as caught:
            collective(EditingMesh(devices, source[: match.start()] + source[match.end() :]))
        faults.append(caught.value)
    return faults


@pytest.mark.parametrize("name", COLLECTIVES)
def test_dropping_any_wait_for_a_peer_is_a_race(name):
    assert {fault.code for fault in faults_without_each(POLL, name)} == {"race"}


@pytest.mark.parametrize("name", COLLECTIVES)
def test_dropping_any_signal_is_reported(name):
    codes = {fault.code for fault in faults_without_each(SIGNAL, name)}
    assert "deadlock" in codes


@pytest.mark.parametrize("name", COLLECTIVES)
def test_dropping_any_barrier_before_a_signal_is_a_race(name):
    assert {fault.code for fault in faults_without_each(DRAIN, name)} == {"race"}


def test_a_signal_and_a_wait_each_need_their_flush():
    faults = faults_without_each(r"AlFlushFlag\(flag\);?", "all_reduce")
    assert [fault.code for fault in faults] == ["missing-flush"] * 2


@pytest.mark.sweep
@pytest.mark.parametrize("name", COLLECTIVES)
def test_dropping_any_wait_for_a_pipe_is_reported(name):
    assert {fault.code for fault in faults_without_each(WAIT_FLAG, name)} <= {"race", "flag-misuse"}


# So large that a core uses each of its buffers again.
LONG = [np.ones(2 * 13 * 8192, "float32")] * 2
WIDE = [[np.ones((8, cols), "float32")] * 7 for cols in (1024, 32, 32)]
LARGE = {
    "all_reduce": (2, lambda mesh: al.collectives.all_reduce(mesh, LONG, num_links=1)),
    "reduce_scatter": (2, lambda mesh: al.collectives.reduce_scatter(mesh, LONG, 0, num_links=1)),
    "reduce_to_root": (7, lambda mesh: al.collectives.reduce_to_root(mesh, *WIDE, 1)),
}


@pytest.mark.sweep
@pytest.mark.parametrize("name", LARGE)
def test_removing_any_flag_or_barrier_is_reported(name):
    devices, collective = LARGE[name]
    collective(mesh := al.Mesh(devices))
    found = survivors(mesh.last_kernel, lambda text: collective(EditingMesh(devices, text.source)))
    # It copies a result to each device in `Group`, and only that data says that they all differ.
    assert found == ["PipeBarrier<PIPE_MTE3>();"] * (name == "all_reduce")
