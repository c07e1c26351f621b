"""Flags and windows between two devices, in hand-written text."""

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.mesh.addresses import distances
from ascend_lang.emulator.mesh.devices import DeviceCall, Devices
from ascend_lang.emulator.mesh.fabric import Processes
from tests.emulator.running import edited, kernel, line_of

pytestmark = pytest.mark.filterwarnings("error")

# In each of two rounds, device 0 copies a number into the window of device 1, which reads it.
SOURCE = kernel(
    "__gm__ int32_t* W, __gm__ int32_t* Flags, __gm__ int32_t* Y, int64_t peer, int32_t me",
    """
GlobalTensor<int32_t> remote;
remote.SetGlobalBuffer((__gm__ int32_t*)(peer + (uint64_t)W));
__gm__ int32_t* theirs = (__gm__ int32_t*)(peer + (uint64_t)Flags);
LocalTensor<int32_t> u(TPosition::VECCALC, 0, 8);
for (int32_t round = 1; round <= 2; ++round) {
    if (me == 0) {
        wait(Flags, round);
        Duplicate(u, 10 * round, 8); PipeBarrier<PIPE_ALL>();
        DataCopy(remote, u, 8); PipeBarrier<PIPE_ALL>();
        signal(theirs, round);
    } else {
        signal(theirs, round);
        wait(Flags, round);
        asc_dcci_single(W); Y[round] = W[0];
        PipeBarrier<PIPE_ALL>();
    }
}
""",
    """
__simt_vf__ inline void read(__gm__ int32_t* W) { int32_t v = asc_ldcg(W); }
__aicore__ inline void signal(__gm__ int32_t* flag, int32_t value)
{
    *flag = value;
    asc_dcci_single(flag); // send
}
__aicore__ inline void wait(volatile __gm__ int32_t* flag, int32_t value)
{
    do {
        asc_dcci_single((__gm__ int32_t*)flag); // look again
    } while (*flag < value);
}
""",
)
SEND, LOOK = "asc_dcci_single(flag); // send", "asc_dcci_single((__gm__ int32_t*)flag);"


def launch(source, **options):
    calls = [
        DeviceCall([*np.zeros((3, 64), np.int32), int(distances(me, 2)[1 - me]), me])
        for me in range(2)
    ]
    devices = Devices(2, Processes())
    devices.launch(emulator.load(source), "k", calls, windows=[0], flags=1, **options)
    return calls[1].args[2][:3].tolist()


@pytest.mark.parametrize("flush", [SEND, "asc_dcci_entire_out();"])
@pytest.mark.parametrize("schedule", range(3))
def test_a_cached_store_and_a_flush_signal_a_peer(schedule, flush):
    assert launch(edited(SOURCE, SEND, flush), schedule=schedule) == [0, 10, 20]


@pytest.mark.parametrize(
    ("old", "new", "code", "line"),
    [
        (SEND, "", "missing-flush", "*flag = value"),
        (SEND, "asc_dcci_single(flag + 16);", "missing-flush", "*flag = value"),
        (LOOK, "", "missing-flush", "do {"),
        (LOOK, "asc_dcci_single((__gm__ int32_t*)flag + 16);", "missing-flush", "do {"),
        ("asc_dcci_single(W); ", "", "missing-flush", "W[0]"),
        ("W[0];", "W[0]; asc_vf_call<read>(dim3(1), W);", "missing-barrier", "DataCopy"),
        ("if (me == 0) {", "signal(Flags + 1, round); if (me == 0) {", "missing-flush", "*flag ="),
    ],
    ids=["no flush", "another line", "no invalidation", "of another", "data", "thread", "shared"],
)
def test_each_step_is_needed(old, new, code, line):
    source = edited(SOURCE, old, new)
    with pytest.raises(emulator.Fault) as caught:
        launch(source)
    assert (caught.value.code, caught.value.line) == (code, line_of(source, line))
    assert launch(source, ignore=[code]) == [0, 10, 20]


def test_an_uncached_signal_draws_a_warning_and_needs_a_barrier():
    source = edited(SOURCE, "*flag = value;", "asc_store_dev(flag, value);")
    with pytest.warns(emulator.DeviceWarning, match="uncached-signal"):
        assert launch(edited(source, SEND, "asc_sync_data_barrier(DSB_DDR);")) == [0, 10, 20]
    with pytest.raises(emulator.Fault, match="its last store may be under way"):
        launch(source, ignore=["uncached-signal"])


def test_a_copy_in_loop_mode_reaches_the_window_of_a_peer():
    loops = "SetLoopModePara({3, 1, 0, 64, 0, 0}, DataCopyMVType::UB_TO_OUT); DataCopy(remote"
    source = edited(
        SOURCE, "DataCopy(remote", loops, "(W); Y[round] = W[0]", "(W + 32); Y[round] = W[39]"
    )
    assert launch(source) == launch(SOURCE)
