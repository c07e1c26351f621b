import io
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.arguments import Scratch
from ascend_lang.emulator.execution import progress
from ascend_lang.emulator.fast.plans import plan
from tests.emulator.running import TILES, kernel, run, store, tile_arguments

SHIFT = kernel(
    "__gm__ int32_t* X, __gm__ int32_t* Y", "for (int i = 0; i < 4; ++i) Y[i] = X[i] + 1;"
)
STRUCTS = kernel(
    "__gm__ float* Y, Tiling t, __gm__ Tiling* g",
    "Y[0] = t.rows; Y[1] = t.scale; Y[2] = t.inner.sizes[1]; Y[3] = t.inner.sizes[2]; "
    "Y[4] = g->scale + g->inner.sizes[0];",
    "struct Inner { uint16_t sizes[3]; }; struct Tiling { int32_t rows; float scale = 2.5f; "
    "Inner inner; };",
)


@pytest.fixture(scope="module")
def tiles():
    return emulator.load(TILES)


@pytest.fixture(scope="module")
def shift():
    return emulator.load(SHIFT)


def test_a_program_describes_its_kernels(tiles):
    assert tiles.kernels == ("k",)
    assert tiles.parameters("k") == {
        "X": (np.float32, True),
        "Y": (np.float32, True),
        "tiles": (np.int32, False),
    }


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[:8:2],
        lambda a: a[3::-1],
        lambda a: a[:4].reshape(2, 2).T,
        lambda a: a[:4].astype(">i4"),
        lambda a: np.frombuffer(bytearray(b"?" + a[:4].tobytes()), np.int32, offset=1),
    ],
)
def test_arrays_of_any_layout(shift, view):
    x, y = view(np.arange(8, dtype=np.int32)), view(np.zeros(8, np.int32))
    shift.launch("k", x, y)
    np.testing.assert_array_equal(y, x + 1)


def test_a_read_only_array_may_be_read_but_not_written(shift):
    frozen, y = np.broadcast_to(np.int32(3), 4), np.zeros(4, np.int32)
    shift.launch("k", frozen, y)
    assert y.tolist() == [4] * 4
    with pytest.raises(ValueError, match="writes `Y`, but that array is read-only"):
        shift.launch("k", y, frozen)


def test_arrays_that_share_memory_share_it_in_gm(shift):
    a = np.zeros(8, np.int32)
    shift.launch("k", a[:4], a[1:5])
    assert a.tolist() == [0, 1, 2, 3, 4, 0, 0, 0]
    shift.launch("k", a[::2], a[::2], outputs=[1])
    assert a.tolist() == [1, 1, 3, 3, 5, 0, 1, 0]
    shift.launch("k", a[::2], a[1::2])
    assert a.tolist() == [1, 2, 3, 4, 5, 6, 1, 2]
    with pytest.raises(ValueError, match="overlaps `X` with a different layout"):
        shift.launch("k", a[:4], a[::2])


def test_a_scratch_output_is_written_directly(shift):
    y = np.zeros(4, np.int32)
    shift.launch("k", np.arange(4, dtype=np.int32), Scratch(y), outputs=[1])
    assert y.tolist() == [1, 2, 3, 4]


def test_dicts_go_to_structs():
    y = np.ones(5, np.float32)
    run(STRUCTS, y, {"rows": 3, "inner": {"sizes": [4, 5]}}, {"inner": {"sizes": [1]}})
    assert y.tolist() == [3, 2.5, 5, 0, 3.5]
    with pytest.raises(ValueError, match="`t` has no field 'cols'"):
        run(STRUCTS, y, {"cols": 3}, {})
    with pytest.raises(ValueError, match=r"`t.inner.sizes\[0\]`.* 0 to 65535, but got -1"):
        run(STRUCTS, y, {"inner": {"sizes": [-1]}}, {})


FLOATS = np.zeros(100, np.float32)


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        ((FLOATS, FLOATS), {}, TypeError, r"takes 3 arguments \(X, Y, tiles\), but got 2"),
        (
            (FLOATS.astype(float), FLOATS, 1),
            {},
            TypeError,
            "`X` expects an array of float32.*float64",
        ),
        ((FLOATS, [0.0], 1), {}, TypeError, "`Y` must be a numpy array.*list"),
        ((FLOATS, FLOATS, 1.0), {}, TypeError, "`tiles` expects.*int32_t, but got 1.0"),
        ((FLOATS, FLOATS, 2**31), {}, ValueError, "`tiles`.*but got 2147483648"),
        ((FLOATS, FLOATS, 1), {"blocks": 65536}, ValueError, "blocks must be from 0 to 65535"),
        ((FLOATS, FLOATS, 1), {"blocks": 1.0}, TypeError, "blocks must be an integer"),
        ((FLOATS, FLOATS, 1), {"mode": "quick"}, ValueError, "mode must be"),
        ((FLOATS, FLOATS, 1), {"ignore": ["races"]}, ValueError, "the codes are"),
        ((FLOATS, FLOATS, 1), {"ignore": ["deadlock"]}, ValueError, "cannot be ignored"),
        ((FLOATS, FLOATS, 1), {"outputs": [2]}, ValueError, "positions of array arguments"),
    ],
)
def test_arguments_that_do_not_fit(tiles, arguments, options, error, words):
    with pytest.raises(error, match=words):
        tiles.launch("k", *arguments, **options)


def test_an_unknown_kernel(tiles):
    with pytest.raises(ValueError, match="k"):
        tiles.launch("other")


def test_no_blocks_do_nothing(tiles):
    x, y, _ = tile_arguments(1, 1)
    tiles.launch("k", x, y, 1, blocks=0)
    assert not y.any()


def test_the_most_blocks():
    y = np.zeros(65535, np.int32)
    emulator.load(kernel("__gm__ int32_t* Y", store("Y + GetBlockIdx()", "GetBlockIdx()"))).launch(
        "k", y, blocks=len(y)
    )
    np.testing.assert_array_equal(y, np.arange(len(y)))


def test_launches_from_several_threads():
    program = emulator.load(TILES)

    def is_right(number):
        x, y, count = tile_arguments(10 + 3 * number, 1 + number)
        program.launch("k", x, y, count, blocks=1 + number)
        return np.array_equal(y, x + 1)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(12)))


def test_ctrl_c_leaves_the_arrays_and_the_program_as_they_were(tiles, monkeypatch):
    x, y, count = tile_arguments(5, 2)
    original, calls = plan.VectorPlan.run, iter(range(3))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        return original(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(plan.VectorPlan, "run", interrupted)
        tiles.launch("k", x, y, count, blocks=2)
    assert not y.any()
    tiles.launch("k", x, y, count, blocks=2)
    np.testing.assert_array_equal(y, x + 1)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_long_run_shows_progress_only_on_a_terminal(tiles, monkeypatch, is_terminal):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    tiles.launch("k", *tile_arguments(2, 2), blocks=2)
    assert ("emulating k" in screen.getvalue()) == is_terminal
    assert screen.getvalue().endswith("\r\x1b[K") == is_terminal


def test_the_environment_can_ask_for_the_reference_mode(tiles, monkeypatch):
    monkeypatch.setenv("ASCEND_LANG_MODE", "reference")
    monkeypatch.delattr(plan.VectorPlan, "run")
    x, y, count = tile_arguments(2, 2)
    tiles.launch("k", x, y, count, blocks=2)
    np.testing.assert_array_equal(y, x + 1)


def test_a_constant_array_in_gm_and_an_address_of_the_host():
    program = emulator.load("""
        constexpr __gm__ int16_t steps[4] = {3, -4};
        __global__ __vector__ void k(uint64_t address, int32_t at, bool overwrites) {
            ((__gm__ int16_t*)address)[1] = steps[at];
            if (overwrites) ((__gm__ int16_t*)steps)[0] = 0;
        }""")
    y = np.ones(2, "int16")
    for at, expected in [(1, -4), (3, 0)]:
        program.launch("k", y.ctypes.data, at, False, reachable=[y])
        assert y.tolist() == [1, expected]
    for at, reachable in [(4, [y]), (0, [])]:
        with pytest.raises(emulator.Fault, match="out-of-bounds"):
            program.launch("k", y.ctypes.data, at, False, reachable=reachable)
    with pytest.raises(ValueError, match="`steps`, which is a constant"):
        program.launch("k", y.ctypes.data, 0, True, reachable=[y])
