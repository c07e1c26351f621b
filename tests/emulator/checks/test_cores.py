import numpy as np
import pytest

from tests.emulator.running import (
    TILES,
    edited,
    fault_of,
    flag,
    kernel,
    line_of,
    run,
    store,
    tile_arguments,
)

# Each core stores its 8 floats to Mid, then copies its neighbour's to Y.
EXCHANGE = kernel(
    "__gm__ float* X, __gm__ float* Mid, __gm__ float* Y",
    f"""
GlobalTensor<float> gx, mid, gy;
gx.SetGlobalBuffer(X); mid.SetGlobalBuffer(Mid); gy.SetGlobalBuffer(Y);
LocalTensor<float> a(TPosition::VECCALC, 0, 8);
LocalTensor<float> b(TPosition::VECCALC, 32, 8);
int32_t core = GetBlockIdx();
DataCopy(a, gx[core * 8], 8); {flag("MTE2_MTE3")}
DataCopy(mid[core * 8], a, 8);
SyncAll();
DataCopy(b, mid[(core + 1) % GetBlockNum() * 8], 8); {flag("MTE2_MTE3")}
DataCopy(gy[core * 8], b, 8);
""",
)

SUM = kernel(
    "__gm__ float* X, __gm__ float* Y, int32_t tiles",
    f"""
GlobalTensor<float> gx, gy;
gx.SetGlobalBuffer(X); gy.SetGlobalBuffer(Y);
LocalTensor<float> a(TPosition::VECCALC, 0, 8);
SetAtomicAdd<float>();
for (int32_t t = 0; t < tiles; ++t) {{
    DataCopy(a, gx[(t * GetBlockNum() + GetBlockIdx()) * 8], 8); {flag("MTE2_MTE3")}
    DataCopy(gy, a, 8); {flag("MTE3_MTE2")}
}}
DisableDmaAtomic();
""",
)

PUBLISH = store("Y + core", "value + 1") + "DataSyncBarrier<MemDsbT::DDR>();"
RAISE = store("Flags + core", 1)
# Each core waits for the one after it, and adds one to its number.
RELAY = kernel(
    "__gm__ int32_t* Flags, __gm__ int32_t* Y",
    """
int32_t core = GetBlockIdx(), value = 0;
if (core + 1 < GetBlockNum()) {
    while (ReadGmByPassDCache(Flags + core + 1) == 0) {}
    value = ReadGmByPassDCache(Y + core + 1);
}
"""
    + PUBLISH
    + RAISE,
)


def exchange_arguments(blocks):
    x = np.arange(blocks * 8, dtype=np.float32)
    return x, np.zeros_like(x), np.zeros_like(x)


@pytest.mark.parametrize("schedule", [0, 1, 2])
def test_a_barrier_orders_all_cores(schedule):
    x, mid, y = exchange_arguments(5)
    assert not run(EXCHANGE, x, mid, y, blocks=5, schedule=schedule).fallbacks
    np.testing.assert_array_equal(y, np.roll(x, -8))


def test_without_it_the_cores_race():
    source = edited(EXCHANGE, "SyncAll();", "PipeBarrier<PIPE_ALL>();")
    fault = fault_of(source, *exchange_arguments(5), blocks=5)
    assert (fault.code, fault.buffer, fault.element, fault.core) == ("race", "Mid", 8, 1)
    assert (fault.line, fault.other.line) == (
        line_of(source, "DataCopy(mid"),
        line_of(source, "DataCopy(b"),
    )
    assert "core 0" in fault.reason
    assert "SyncAll" in fault.remedy


def test_an_ignored_race_gives_the_same_bits_in_both_modes():
    x, mid, y = exchange_arguments(3)
    run(edited(EXCHANGE, "SyncAll();", ""), x, mid, y, blocks=3, ignore=["race"])
    np.testing.assert_array_equal(y, [0] * 16 + list(range(8)))


def test_a_cross_core_flag_covers_only_its_own_pipe():
    pair = "CrossCoreSetFlag<0, PIPE_MTE3>(2); CrossCoreWaitFlag(2);"
    run(edited(EXCHANGE, "SyncAll();", pair), *exchange_arguments(3), blocks=3)
    early = edited(EXCHANGE, "SyncAll();", pair.replace("MTE3", "V"))
    assert fault_of(early, *exchange_arguments(3), blocks=3).code == "race"


def test_tiles_that_overlap_by_one_element_race():
    source = edited(TILES, "GetBlockIdx()) * 100", "GetBlockIdx()) * 99")
    fault = fault_of(source, *tile_arguments(1, 4), blocks=4)
    assert (fault.code, fault.buffer, fault.element, fault.core) == ("race", "Y", 99, 1)


def test_blocks_of_different_rounds_race_too():
    source = kernel("__gm__ int32_t* Y", store("Y + GetBlockIdx() % 100", 1))
    run(source, np.zeros(100, np.int32), blocks=100)
    assert fault_of(source, np.zeros(100, np.int32), blocks=101).core == 100


def test_interleaved_bytes_do_not_race():
    each = store("Y + i * GetBlockNum() + GetBlockIdx()", "GetBlockIdx()", "int8_t")
    body = f"for (int i = 0; i < 5; ++i) {each}"
    y = np.zeros(15, np.int8)
    run(kernel("__gm__ int8_t* Y", body), y, blocks=3)
    assert y.tolist() == [0, 1, 2] * 5


def test_a_store_races_with_any_of_many_readers():
    body = "int32_t v = Y[0]; if (GetBlockIdx() == 4) Y[AT] = v;"
    run(kernel("__gm__ int32_t* Y", edited(body, "AT", "1")), np.zeros(2, np.int32), blocks=5)
    fault = fault_of(
        kernel("__gm__ int32_t* Y", edited(body, "AT", "0")), np.zeros(2, np.int32), blocks=5
    )
    assert (fault.code, fault.core) == ("race", 4)


@pytest.mark.parametrize("tiles", [1, 20])
def test_atomic_stores_do_not_race_and_add_in_one_order(rng, tiles):
    x, y = rng.standard_normal((tiles * 7, 8), np.float32), np.zeros(8, np.float32)
    run(SUM, x, y, tiles, blocks=7)
    np.testing.assert_allclose(y, x.sum(axis=0), atol=1e-4)


def test_a_plain_store_races_with_atomic_ones():
    source = edited(SUM, "SetAtomicAdd", "if (GetBlockIdx() > 0) SetAtomicAdd")
    fault = fault_of(source, np.ones(16, np.float32), np.zeros(8, np.float32), 1, blocks=2)
    assert fault.code == "race"


def test_an_atomic_store_needs_a_defined_start():
    fault = fault_of(SUM, np.ones(8, np.float32), np.zeros(8, np.float32), 1, outputs=[1])
    assert (fault.code, fault.buffer) == ("uninitialized", "Y")


def test_scalar_atomics_hand_out_tickets_in_core_order():
    y = np.zeros(6, np.int32)
    run(kernel("__gm__ int32_t* Y", store("Y + GetBlockIdx() + 1", "AtomicAdd(Y, 1)")), y, blocks=5)
    assert y.tolist() == [5, 0, 1, 2, 3, 4]


def test_a_barrier_that_one_core_skips_is_a_deadlock():
    source = edited(EXCHANGE, "SyncAll();", "if (core == 2) return;\nSyncAll();")
    fault = fault_of(source, *exchange_arguments(4), blocks=4)
    assert (fault.code, fault.line) == ("deadlock", line_of(source, "SyncAll"))
    assert "core 2 has already ended" in str(fault)


def test_a_barrier_over_more_blocks_than_cores_is_a_deadlock():
    fault = fault_of(EXCHANGE, *exchange_arguments(65), blocks=65)
    assert fault.code == "deadlock"
    assert "at most 64 blocks" in fault.remedy


@pytest.mark.parametrize("schedule", range(4))
def test_a_flag_in_gm_carries_order(schedule):
    y = np.zeros(5, np.int32)
    run(RELAY, np.zeros(5, np.int32), y, blocks=5, schedule=schedule)
    assert y.tolist() == [5, 4, 3, 2, 1]


def test_a_flag_stored_before_its_data_does_not():
    source = edited(RELAY, PUBLISH + RAISE, RAISE + PUBLISH)
    assert fault_of(source, np.zeros(3, np.int32), np.zeros(3, np.int32), blocks=3).code == "race"


def test_polling_for_a_flag_that_never_comes_is_a_deadlock():
    source = edited(RELAY, RAISE, "")
    fault = fault_of(source, np.zeros(3, np.int32), np.zeros(3, np.int32), blocks=3)
    assert (fault.code, fault.line) == ("deadlock", line_of(source, "while"))


def test_polling_that_gives_up_is_no_deadlock():
    body = "volatile __gm__ int32_t* p = Y; int n = 0; while (p[0] == 0 && n < 50) ++n; Y[1] = n;"
    y = np.zeros(2, np.int32)
    run(kernel("__gm__ int32_t* Y", body), y)
    assert y[1] == 50


@pytest.mark.parametrize(
    "loop",
    ["while (true) {}", "for (uint8_t i = 0; i < 300; ++i) {}", f"for (;;) {{ {flag('V_S')} }}"],
)
def test_a_loop_without_end_meets_the_step_limit(loop):
    source = kernel("", loop)
    fault = fault_of(source, blocks=2, step_limit=5000)
    assert (fault.code, fault.line) == ("step-limit", line_of(source, loop))


def test_so_does_one_in_a_vector_function():
    function = "__simd_vf__ inline void f(uint32_t n) { for (uint16_t i = 0; i < n; ++i) {} }"
    source = kernel("", "asc_vf_call<f>(70000);", function)
    assert fault_of(source, step_limit=100_000).code == "step-limit"
