"""Accesses to GM are complete before a flag, a counter or a signal lets others go on."""

import re
import textwrap

import numpy as np
import pytest

import ascend_lang as al
from tests.kernels.cases import kernel, same
from tests.tir_passes.sync.mutations import survivors
from tests.tir_passes.sync.test_coherence import emitted

ROW = "T.Tensor((32,), 'int32')"
THREADS = "with T.SimtVF(threads=32):\n    t = T.get_thread_binding()\n"


def in_threads(body):
    return THREADS + textwrap.indent(body, "    ")


def on_two_cores(first, second):
    first, second = (textwrap.indent(each, "    ") for each in (first, second))
    return f"if core == 0:\n{first}\nelse:\n{second}"


SPIN = "while Flag[0] == 0:\n    pass\n"
HANDOVERS = {
    "scalar code": (
        "for i in range(32):\n    Data[i] = i\nFlag[0] = 1",
        SPIN + "for i in range(32):\n    Y[i] = Data[i]",
        (1, 0),
    ),
    "threads, then a scalar flag": (
        in_threads("Data[t] = t") + "\nFlag[0] = 1",
        SPIN + "T.copy(Data, Y)",
        (0, 1),
    ),
}


@pytest.mark.parametrize("name", HANDOVERS)
def test_data_is_complete_before_the_flag_that_another_core_polls(name):
    producer, consumer, needed = HANDOVERS[name]
    parameters = f"Data: {ROW}, Flag: {ROW}, Y: {ROW}"
    handover = kernel(parameters, on_two_cores(producer, consumer), out=2, blocks=2)

    def run(text):
        same(text(*np.zeros((2, 32), "int32")), np.arange(32))

    run(handover)
    assert emitted(handover.source) == needed
    assert not survivors(handover, run)


def calls_in_threads(source):
    return re.findall(r"asc_(threadfence|syncthreads|atomic_add|ldcg)\(", source)


# The emulator takes no order between cores from the threads' atomics, so these two read the text.


def test_every_thread_fences_before_one_of_them_raises_a_flag():
    producer = in_threads("Data[t] = t\nT.sync_threads()\nif t == 0:\n    T.atomic_add(Flag[0], 1)")
    spin = "while T.atomic_add(Flag[0], 0, return_prev=True) == 0:\n    pass\n"
    body = on_two_cores(producer, in_threads(spin + "Y[t] = Data[t]"))
    handover = kernel(f"Data: {ROW}, Flag: {ROW}, Y: {ROW}", body, out=2, blocks=2)
    expected = ["threadfence", "syncthreads", "atomic_add", "atomic_add", "ldcg"]
    assert calls_in_threads(handover.source) == expected


def test_the_last_core_to_count_itself_sees_the_parts_of_all():
    body = """
if t == 0:
    Parts[core] = core + 1
    if T.atomic_add(Count[0], 1, return_prev=True) == 1:
        Y[0] = Parts[0] + Parts[1]
"""
    parameters = f"Parts: {ROW}, Count: {ROW}, Y: T.Tensor((1,), 'int32')"
    total = kernel(parameters, in_threads(body), out=2, blocks=2)
    same(total(*np.zeros((2, 32), "int32"), ignore=["race"]), 3)
    assert calls_in_threads(total.source) == ["threadfence", "atomic_add", "ldcg", "ldcg"]


def test_a_counter_that_only_hands_out_slots_needs_no_fence():
    body = "slot = T.atomic_add(Count[0], 1, return_prev=True)\nY[slot] = 1"
    parameters = f"Count: {ROW}, Y: T.Tensor((64,), 'int32')"
    compact = kernel(parameters, in_threads(body), out=1, blocks=2)
    same(compact(np.zeros(32, "int32")), 1)
    assert emitted(compact.source) == (0, 0)


@pytest.mark.parametrize(
    ("writing", "call"),
    [
        ("for i in range(32):\n    Data[i] = i", "DataSyncBarrier"),
        (in_threads("Data[t] = t"), "asc_threadfence"),
    ],
    ids=["scalar code", "threads"],
)
def test_data_is_complete_before_a_signal(writing, call):
    body = on_two_cores(
        f"{writing}\nT.signal(T.device_index())",
        "T.wait(T.device_index(), core=0)\nT.copy(Data, Y)",
    )
    handover = kernel(f"Data: {ROW}, Y: {ROW}", body, out=1, blocks=2)

    def run(text):
        same(al.Mesh(1).launch(text, [np.zeros(32, "int32")])[0], np.arange(32))

    run(handover)
    assert len(re.findall(rf"^ +{call}", handover.source, re.M)) == 1
    assert not survivors(handover, run)


def test_a_view_meets_its_tensor():
    body = "words = T.view(Y, (4, 8))\nwords[1, 0] = 7\nY[0] = Y[8]"
    through = kernel(f"Y: {ROW}", body)

    def run(text):
        text(y := np.zeros(32, "int32"))
        assert y[0] == 7

    run(through)
    assert emitted(through.source) == (1, 0)
    assert not survivors(through, run)
