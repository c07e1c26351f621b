import numpy as np
import pytest

from tests.emulator.running import (
    TILES,
    around_vector_code,
    edited,
    fault_of,
    flag,
    kernel,
    line_of,
    run,
    tile_arguments,
    vector_arguments,
)

SCALARS = "LocalTensor<int32_t> u(TPosition::VECCALC, 0, 8); int32_t v = u.GetValue(2);\n"


def test_a_report_names_the_element_and_the_load():
    source = around_vector_code(
        "LoadAlign(a, spare);\nAdds(b, a, 1.0f, all); StoreAlign(y + 64, b, all);"
    )
    fault = fault_of(source, *vector_arguments(), blocks=3)
    assert (fault.code, fault.buffer, fault.element) == ("uninitialized", "y", 64)
    assert (fault.line, fault.other.line) == (
        line_of(source, "DataCopy(gy"),
        line_of(source, "LoadAlign"),
    )
    assert "never written" in str(fault)
    assert "`spare`" in str(fault)


def test_ignoring_it_shows_the_poison():
    x, y = vector_arguments()
    source = around_vector_code("LoadAlign(a, spare); StoreAlign(y, a, all);")
    run(source, x, y, blocks=3, ignore=["uninitialized"])
    assert np.isnan(y[:, :64]).all()


@pytest.mark.parametrize(
    "code",
    [
        "LoadAlign(a, x + 224); StoreAlign(y, a, half);",
        "LoadAlign(a, x + 224); Adds(b, a, 1.0f, half); StoreAlign(y, b, all);",
        "LoadAlign(a, spare); StoreAlign(spare + 64, a, all);",
        """LoadAlign(a, spare); LoadAlign(b, x); Compares<float, CMPMODE::LT>(m, b, -1.0f, all);
            Select(c, a, b, m); StoreAlign(y, c, all);""",
    ],
)
def test_garbage_that_is_masked_away_is_fine(code):
    assert not run(around_vector_code(code), *vector_arguments(), blocks=3).fallbacks


@pytest.mark.parametrize(
    ("code", "element", "words"),
    [
        ("LoadAlign(a, x + 224); StoreAlign(y, a, all);", 32, "outside the buffer"),
        ("StoreAlign(y + 8, a, all);", 8, "never set"),
        (
            """LoadAlign(a, spare); Compares<float, CMPMODE::LT>(m, a, 0.0f, all);
            LoadAlign(b, x); StoreAlign(y + 16, b, m);""",
            16,
            "never written",
        ),
        (
            "Duplicate(a, 1.0f); if (spare[0] > 0.0f) Duplicate(a, 2.0f); StoreAlign(y, a, all);",
            0,
            "spare",
        ),
        ("Duplicate(a, spare[0] > 0.0f ? 1.0f : 2.0f); StoreAlign(y, a, all);", 0, "spare"),
    ],
)
def test_garbage_that_is_passed_on_is_reported_at_gm(code, element, words):
    fault = fault_of(around_vector_code(code), *vector_arguments(), blocks=3)
    assert (fault.code, fault.element) == ("uninitialized", element)
    assert "reaches GM" in fault.reason
    assert words in str(fault)


@pytest.mark.parametrize(
    "move",
    [
        "RegTensor<int32_t> lane; Arange(lane, 1); Gather(c, b, (RegTensor<uint32_t>&)lane);",
        "Interleave(c, a, b, b);",
        "Duplicate(c, b, all);",
    ],
)
def test_moving_a_lane_keeps_track_of_which_half_is_garbage(move):
    def keeping(half):
        halves = "(RegTensor<uint16_t>&)"
        return around_vector_code(
            f"""LoadAlign(a, x); LoadAlign(c, spare); Interleave({halves}b, {halves}c,
            {halves}a, {halves}c); {move} RegTensor<uint16_t> low, high;
            DeInterleave(low, high, {halves}c, {halves}c);
            StoreAlign(y, (RegTensor<float>&){half}, all);"""
        )

    assert not run(keeping("low"), *vector_arguments(), blocks=3).fallbacks
    assert fault_of(keeping("high"), *vector_arguments(), blocks=3).code == "uninitialized"


def test_only_the_core_whose_data_selects_garbage_is_reported():
    code = """LoadAlign(a, spare); LoadAlign(b, x); Compares<float, CMPMODE::EQ>(m, b, 517.0f, all);
        Select(c, a, b, m); StoreAlign(y, c, all);"""
    fault = fault_of(around_vector_code(code), *vector_arguments(), blocks=3)
    assert (fault.core, fault.element) == (2, 5)


def test_an_undefined_index():
    code = """RegTensor<uint32_t> i; LoadAlign(i, (__ubuf__ uint32_t*)spare);
        Gather(a, x, i, all);"""
    fault = fault_of(around_vector_code(code), *vector_arguments(), blocks=3)
    assert fault.code == "uninitialized"
    assert "address" in fault.reason


@pytest.mark.parametrize(
    "use",
    [
        "if (v > 0) Y[0] = 1;",
        "Y[0] = v + 1;",
        "Y[v & 1] = 1;",
        "for (int i = 0; i < v; ++i) Y[0] = i;",
        "SetFlag<HardEvent::V_S>(v);",
        "Y[0] = v > 0 ? 1 : 2;",
        "Y[0] = (int32_t)((float)v * 0.5f);",
    ],
)
def test_an_undefined_scalar_is_reported_where_it_is_used(use):
    source = kernel("__gm__ int32_t* Y", SCALARS + use)
    fault = fault_of(source, np.zeros(2, np.int32))
    assert (fault.code, fault.line) == ("uninitialized", line_of(source, use))
    assert fault.other.line == line_of(source, "GetValue")


def test_one_that_is_not_used_is_fine():
    y = np.zeros(1, np.int32)
    run(kernel("__gm__ int32_t* Y", SCALARS + "u.SetValue(0, v * 2); Y[0] = Y[0] == 0 ? 7 : v;"), y)
    assert y[0] == 7


def test_a_variable_that_was_never_set():
    fault = fault_of(kernel("__gm__ float* Y", "float f; Y[0] = f;"), np.zeros(1, np.float32))
    assert "never set" in str(fault)


@pytest.mark.parametrize("tiles", [3, 40])
def test_leftovers_count_only_where_the_text_marks_them(tiles):
    short = edited(
        TILES,
        "gx[first], DataCopyExtParams{1, 400",
        "gx[first], DataCopyExtParams{1, t + 1 < tiles ? 400u : 320u",
    )
    run(short, *tile_arguments(tiles, 2), blocks=2)
    marked = edited(short, "    // add.py:7", "    ASCEND_LANG_UNDEFINED(x, 100);\n    // add.py:7")
    fault = fault_of(marked, *tile_arguments(tiles, 2), blocks=2)
    assert (fault.code, fault.element) == ("uninitialized", 80)
    assert "an earlier tile" in str(fault)


def test_the_filler_of_a_padded_copy_is_undefined():
    body = f"""GlobalTensor<float> g; g.SetGlobalBuffer(X);
    LocalTensor<float> x(TPosition::VECCALC, 0, 8);
        DataCopyPad(x, g, DataCopyExtParams{{1, 12, 0, 0, 0}}, DataCopyPadExtParams<float>{{}});
        {flag("MTE2_MTE3")} DataCopy(g, x, 8);"""
    fault = fault_of(kernel("__gm__ float* X", body), np.zeros(8, np.float32))
    assert fault.element == 3
    assert "padding" in str(fault)


def test_an_output_must_be_written_in_full():
    x, y, _ = tile_arguments(3, 2)
    run(TILES, x, y, 3, blocks=2, outputs=[1])
    fault = fault_of(TILES, x, y.reshape(6, 100), 2, blocks=2, outputs=[1])
    assert (fault.code, fault.buffer, fault.element) == ("unwritten-output", "Y", 400)
    assert "200 of the 600" in fault.reason
    assert "Y[4, 0]" in fault.reason
    run(TILES, x, y, 2, blocks=2, outputs=[1], ignore=["unwritten-output"])
    assert np.isnan(y[400:]).all()


def test_an_output_is_undefined_until_it_is_written():
    body = "Y[0] = 4; Y[1] = Y[AT] + 1;"
    y = np.zeros(2, np.int32)
    run(kernel("__gm__ int32_t* Y", body.replace("AT", "0")), y, outputs=[0])
    assert y.tolist() == [4, 5]
    fault = fault_of(kernel("__gm__ int32_t* Y", body.replace("AT", "1")), y, outputs=[0])
    assert "output `Y`, before it is written" in str(fault)
    fault = fault_of(TILES, *tile_arguments(1, 1), outputs=[0, 1])
    assert "output `X`, before it is written" in str(fault)
