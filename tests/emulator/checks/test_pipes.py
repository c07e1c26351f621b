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
    tile_arguments,
)

BUFFERS = """
GlobalTensor<float> gx, gy;
gx.SetGlobalBuffer(X);
gy.SetGlobalBuffer(Y);
LocalTensor<float> x(TPosition::VECCALC, 0, 64);
"""


def on_one_buffer(body):
    return kernel("__gm__ float* X, __gm__ float* Y", BUFFERS + body)


def arrays():
    return np.arange(64, dtype=np.float32), np.zeros(64, np.float32)


def without_event(event):
    source = TILES
    for number in ("0", "1", "t % 2"):
        for call in ("SetFlag", "WaitFlag"):
            source = source.replace(f"{call}<HardEvent::{event}>({number});", "")
    return source


def test_a_double_buffered_loop_is_clean():
    x, y, tiles = tile_arguments(5, 3)
    assert not run(TILES, x, y, tiles, blocks=3).fallbacks
    np.testing.assert_array_equal(y, x + 1)


@pytest.mark.parametrize("tiles", [5, 40])
@pytest.mark.parametrize(
    ("event", "buffer", "here", "there"),
    [
        ("MTE2_V", "x", "LoadAlign", "DataCopyPad(x"),
        ("V_MTE2", "x", "DataCopyPad(x", "LoadAlign"),
        ("V_MTE3", "y", "DataCopyPad(gy", "StoreAlign"),
        ("MTE3_V", "y", "StoreAlign", "DataCopyPad(gy"),
    ],
)
def test_each_missing_flag_is_a_race_with_both_sides_and_its_mend(
    event, buffer, here, there, tiles
):
    source = without_event(event)
    fault = fault_of(source, *tile_arguments(tiles, 2), blocks=2)
    assert (fault.code, fault.buffer, fault.element, fault.core) == ("race", buffer, 0, 0)
    assert (fault.line, fault.other.line) == (line_of(source, here), line_of(source, there))
    assert f"SetFlag<HardEvent::{event}>" in fault.remedy
    assert fault.python_line.startswith("add.py:")
    assert str(fault).count("add.py:") >= 2


def test_an_ignored_race_runs_in_program_order():
    x, y, tiles = tile_arguments(5, 2)
    run(without_event("MTE2_V"), x, y, tiles, blocks=2, ignore=["race"])
    np.testing.assert_array_equal(y, x + 1)


def test_copies_on_one_pipe_need_a_barrier_only_if_they_overlap():
    twice = "DataCopy(x, gx, 32); BETWEEN DataCopy(x[AT], gx, 32);"
    fault = fault_of(on_one_buffer(edited(twice, "BETWEEN", "", "AT", "24")), *arrays())
    assert (fault.code, fault.element) == ("race", 24)
    assert "PipeBarrier<PIPE_MTE2>" in fault.remedy
    run(on_one_buffer(edited(twice, "BETWEEN", "", "AT", "32")), *arrays())
    run(on_one_buffer(edited(twice, "BETWEEN", "PipeBarrier<PIPE_MTE2>();", "AT", "24")), *arrays())


def test_interleaved_rows_do_not_race():
    rows = (
        "DataCopyPad(x[AT], gx, DataCopyExtParams{4, 32, 0, 1, 0}, DataCopyPadExtParams<float>{});"
    )
    run(on_one_buffer(edited(rows, "AT", "0") + edited(rows, "AT", "8")), *arrays())
    fault = fault_of(on_one_buffer(edited(rows, "AT", "0") + "DataCopy(x[24], gx, 16);"), *arrays())
    assert (fault.code, fault.element) == ("race", 32)


def test_order_passes_along_a_chain_of_pipes():
    x, y = arrays()
    run(
        on_one_buffer(
            f"DataCopy(x, gx, 64); {flag('MTE2_V')} {flag('V_MTE3')} DataCopy(gy, x, 64);"
        ),
        x,
        y,
    )
    np.testing.assert_array_equal(y, x)


def test_a_flag_covers_only_the_work_before_its_set():
    body = """SetFlag<HardEvent::MTE2_MTE3>(0); DataCopy(x, gx, 64);
        WaitFlag<HardEvent::MTE2_MTE3>(0); DataCopy(gy, x, 64);"""
    assert fault_of(on_one_buffer(body), *arrays()).code == "race"


@pytest.mark.parametrize("event", ["MTE2_S", "S_MTE3"])
@pytest.mark.parametrize(
    "access",
    [
        "ASCEND_LANG_NO_AUTO_SYNC(); x.SetValue(3, x.GetValue(5) * 2.0f);",
        "auto p = (__ubuf__ float*)x.GetPhyAddr(); p[3] = p[5] * 2.0f;",
    ],
)
def test_scalar_access_needs_its_flags(event, access):
    body = f"DataCopy(x, gx, 64); {flag('MTE2_S')} {access} {flag('S_MTE3')} DataCopy(gy, x, 64);"
    x, y = arrays()
    run(on_one_buffer(body), x, y)
    assert y[3] == 10
    fault = fault_of(on_one_buffer(edited(body, flag(event), "")), x, y)
    assert fault.code == "race"
    assert event in fault.remedy


def test_buffers_that_share_an_address_race():
    body = (
        "LocalTensor<float> z(TPosition::VECCALC, 128, 64); DataCopy(x, gx, 64); "
        "DataCopy(z, gx, 64);"
    )
    fault = fault_of(on_one_buffer(body), *arrays())
    assert (fault.buffer, fault.element) == ("z", 0)
    assert "`x`" in fault.reason


def test_a_store_to_gm_that_is_loaded_again_needs_a_flag():
    body = f"""LocalTensor<float> z(TPosition::VECCALC, 256, 64); DataCopy(x, gx, 64);
        {flag("MTE2_MTE3")} DataCopy(gy, x, 64); {flag("MTE3_MTE2")} DataCopy(z, gy[8], 8);"""
    run(on_one_buffer(body), *arrays())
    fault = fault_of(on_one_buffer(edited(body, flag("MTE3_MTE2"), "")), *arrays())
    assert (fault.code, fault.buffer, fault.element) == ("race", "Y", 8)
    assert "MTE3_MTE2" in fault.remedy


def test_a_mutex_orders_pipes():
    body = """Mutex::Lock<PIPE_MTE2>(1); DataCopy(x, gx, 64); Mutex::Unlock<PIPE_MTE2>(1);
        Mutex::Lock<PIPE_MTE3>(ID); DataCopy(gy, x, 64); Mutex::Unlock<PIPE_MTE3>(ID);"""
    run(on_one_buffer(edited(body, "ID", "1")), *arrays())
    assert fault_of(on_one_buffer(edited(body, "ID", "2")), *arrays()).code == "race"


def test_a_mutex_does_not_order_two_copies_of_one_pipe():
    load = "Mutex::Lock<PIPE_MTE2>(1); DataCopy(x, gx, 64); Mutex::Unlock<PIPE_MTE2>(1);"
    fault = fault_of(on_one_buffer(load + load), *arrays())
    assert fault.code == "race" and "PipeBarrier<PIPE_MTE2>" in fault.remedy
    run(on_one_buffer(load + "PipeBarrier<PIPE_MTE2>();" + load), *arrays())
    other_pipe = "Mutex::Lock<PIPE_V>(1); Mutex::Unlock<PIPE_V>(1);"
    run(on_one_buffer(load + other_pipe + load), *arrays())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("WaitFlag<HardEvent::V_MTE2>(0);", "nothing has raised"),
        ("SetFlag<HardEvent::V_MTE2>(0); WaitFlag<HardEvent::V_MTE2>(1);", "nothing has raised"),
        ("SetFlag<HardEvent::V_MTE2>(0);" + flag("V_MTE2"), "already up"),
        (flag("V_MTE2", 6), "reserved"),
        (flag("V_MTE2", "GetBlockIdx() + 9"), "does not exist"),
        ("SetFlag<HardEvent::V_MTE2>(3);", "still up"),
        ("Mutex::Lock<PIPE_V>(0);", "still locked"),
        ("Mutex::Unlock<PIPE_V>(0);", "without holding"),
        ("Mutex::Lock<PIPE_V>(0); Mutex::Lock<PIPE_MTE2>(0);", "locked again"),
    ],
)
def test_misused_flags(body, words):
    source = kernel("", body)
    fault = fault_of(source)
    assert (fault.code, fault.line) == ("flag-misuse", line_of(source, body))
    assert words in fault.reason
    run(source, ignore=["flag-misuse"])
