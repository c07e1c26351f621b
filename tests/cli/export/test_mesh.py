"""Mesh kernels, with a copy of the library for each device, as if each were a process."""

import ctypes
import shutil

import numpy as np
import pytest

from tests.cli.export.conftest import Launchers, on_device
from tests.device.doubles.shmem import Fabric
from tests.kernels.cases import same


@pytest.fixture
def fabric(acl, monkeypatch):
    return Fabric(3, monkeypatch)


@pytest.fixture
def calls(project, launchers_file, fabric, tmp_path):
    copies = [
        Launchers(project, shutil.copy(launchers_file, tmp_path / f"{k}.so")) for k in range(3)
    ]
    for copy in copies:
        slot = ctypes.c_void_p.in_dll(copy.library, "shmem_double")
        slot.value = ctypes.cast(fabric.handler, ctypes.c_void_p).value
    return copies


def rotate(fabric, calls, shards):
    ys = [on_device(np.zeros_like(x), device) for device, x in enumerate(shards)]

    def launch(device):
        x = on_device(shards[device], device)
        return calls[device]("launch_rotate", fabric.streams[device], x, None, ys[device], len(x))

    return fabric.on_each(launch), ys


def test_launches_with_windows_that_grow(fabric, calls, acl, rng):
    for rows in (2, 2, 60, 1):
        shards = rng.standard_normal((3, rows, 8)).astype("float32")
        said, ys = rotate(fabric, calls, shards)
        assert said == [None] * 3
        fabric.run()
        same(ys, np.roll(shards, 1, axis=0))
    on_last = [launch for launch in acl.launches if launch.device == 2]
    assert [launch.blocks for launch in on_last] == [2, 2, 56, 1]  # device 1 has only 56 cores
    assert [launch.arguments["mesh_epoch"] >> 32 for launch in on_last] == [1, 2, 3, 4]
    assert len(fabric.blocks[0]) == 2  # the flags, and the largest windows
    assert fabric.on_each(lambda device: calls[device]("mesh_close")) == [None] * 3
    assert fabric.blocks == [{}] * 3


def test_a_peer_that_is_not_mapped_is_refused_on_every_device(fabric, calls, acl):
    fabric.unmapped = {(2, 0)}
    said, _ = rotate(fabric, calls, np.ones((3, 1, 8), "float32"))
    assert all(each.startswith("MESH_ERROR rotate: device 2 of the mesh cannot") for each in said)
    assert "reach device 0 directly" in said[2]
    assert not acl.launches and fabric.blocks == [{}] * 3


def test_what_a_mesh_cannot_do(fabric, calls, acl):
    shards, places = np.ones((3, 1, 8), "float32"), np.zeros((3, 3), "int32")
    fabric.is_initialised = False
    assert "not initialised" in rotate(fabric, calls, shards)[0][0]
    fabric.is_initialised = True
    fabric.on_each(lambda device: calls[device]("mesh_open", places[device]))
    same(places, [[0, 3, 56], [1, 3, 56], [2, 3, 56]])
    said, _ = rotate(fabric, calls, np.ones((3, 40000, 8), "float32"))
    assert all("symmetric heap has no room" in each for each in said)

    acl.thread.device, stream = 1, acl.new_stream(1)
    args = ("launch_rotate", stream, on_device(shards[0], 1), None, None, 1)
    assert "the mesh is on device 0, but the current one is 1" in calls[0](*args)
    acl.streams[stream].graph = []
    said, acl.streams[stream].graph = calls[1](*args), None
    assert "cannot be captured" in said and not acl.launches


def test_a_launch_on_another_stream_waits_for_the_last(fabric, calls, acl):
    shards = np.ones((3, 1, 8), "float32")
    for is_new, waits in ((True, 3), (False, 3), (True, 6)):  # the first allocates its windows
        if is_new:
            fabric.streams = [acl.new_stream(device) for device in range(3)]
        rotate(fabric, calls, shards)
        fabric.run()
        assert acl.calls["aclrtSynchronizeDevice"] == waits
