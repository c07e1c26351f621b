"""A kernel is emulated and timed on its target, and has the same text on every part."""

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.tir_passes.ir.mesh import FLAG_SLOTS
from tests.kernels.cases import func, same

CORES_56, CORES_72 = "Ascend950PR_9579", "Ascend950PR_9599"


def spin(blocks):
    """Each block does the same vector work, so the time counts the waves of blocks."""
    body = """
        y = T.alloc_shared((8,), "int32")
        T.fill(y, core)
        with T.SimdVF():
            for i in range(400):
                for j in T.Parallel(8):
                    y[j] = y[j] * 3 + i
        T.copy(y, Y[core, :])
    """
    return func(f"Y: T.Tensor(({blocks}, 8), 'int32')", body, blocks)


def greeting(blocks, target):
    """Each block signals the same block of the other device, and waits for its answer."""
    body = "T.signal(1 - T.device_index())\nT.wait(1 - T.device_index())"
    return al.compile(func("", body, blocks), target=target)


@pytest.mark.parametrize("target", [CORES_56, al.Target(CORES_56)])
def test_compile_and_jit_take_a_target_or_its_name(target):
    assert al.compile(spin(1), target=target).target == al.Target(CORES_56)
    assert al.jit(target=target)(spin)(1).target == al.Target(CORES_56)


def test_jit_refuses_a_foreign_target_only_when_it_is_called():
    for_a_gpu = al.jit(target="cuda")(spin)
    with pytest.raises(ValueError, match="unknown target 'cuda'"):
        for_a_gpu(1)


def test_another_part_runs_the_same_text_in_its_own_time():
    main = spin(64)
    kernel = al.compile(main, out_idx=0, target="ascend")
    smaller = kernel.with_target(CORES_56)
    assert (kernel.target, smaller.target.vector_cores) == (al.Target(), 56)
    assert smaller.source == kernel.source == al.compile(main, target=CORES_56).source
    assert smaller.with_source(smaller.source).target == smaller.target
    same(smaller(), kernel())
    assert smaller.profile().time_us > 1.5 * kernel.profile().time_us


@pytest.mark.parametrize("part", [CORES_56, None, CORES_72])
def test_a_mesh_runs_only_blocks_that_have_a_core(part):
    most, mesh = al.Target(part).vector_cores, al.Mesh(2)
    assert most <= FLAG_SLOTS
    mesh.launch(greeting(most, part))
    same(mesh.bytes_sent, 8 * most * (1 - np.eye(2)))
    for mesh, target in ((al.Mesh(2), part), (al.Mesh(2, target=al.Target(part)), CORES_72)):
        with pytest.raises(ValueError, match=f"{most + 1} blocks, but .*a device has {most}"):
            mesh.launch(greeting(most + 1, target))


def test_blocks_that_wait_for_each_other_need_a_core_each():
    kernel = al.compile(func("", "T.sync_all()", 64))
    kernel()
    with pytest.raises(al.emulator.Fault, match="only 56 of the 64 blocks") as caught:
        kernel.with_target(CORES_56)()
    assert caught.value.code == "deadlock"
