"""Five ordinary bugs in copies of the library's kernels, each found with the debugging tools.

Each test also uses its tool on the kernel as it is, where the tool must find nothing.
"""

import inspect
import sys

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import library
from ascend_lang.emulator import Fault
from tests.kernels.cases import cell


def edited(function, *edits, **names):
    """A library function, with the first match of each old text replaced by the new."""
    text = inspect.getsource(sys.modules[function.__module__])
    for old, new in edits:
        assert old in text
        text = text.replace(old, new, 1)
    return cell(text, **names)[function.__name__]


def after(line, addition, indent=20):
    return line, f"{line}\n{' ' * indent}{addition}"


def test_a_wrong_axis_shows_in_the_first_tile_that_differs_from_numpy():
    bug = "T.reduce_sum(weights, total, dim=1)", "T.reduce_sum(weights, total, dim=0)"
    look = after(bug[0], "T.inspect(lambda *tiles: seen.extend(tiles), peak, weights, total)")
    x = al.testing.random((64, 64))
    weights = np.exp(x - x.max(axis=1, keepdims=True))

    def agreement(*edits):
        edited(library.softmax, look, *edits, seen=(seen := []))(64)(x)
        expected = x.max(axis=1), weights, weights.sum(axis=1)
        return [np.allclose(*pair, rtol=1e-5) for pair in zip(seen, expected, strict=True)]

    assert agreement() == [True, True, True]
    assert agreement(bug) == [True, True, False]


def test_a_stale_tile_shows_on_the_second_trip(capsys):
    forgotten = "T.clear(spread)", "pass"
    hoisted = after("T.copy(B, b)", "T.clear(spread)", 12)
    look = after("T.clear(spread)", "if core == 0: T.print(f'tile {t} starts from {spread[0]}')")
    x, ones = np.tile(np.float32([-1, 1]), (65, 4096)), np.ones(8192, "float32")

    def printed(*edits):
        edited(library.layer_norm, look, *edits)(8192, "float32")(x, ones, ones, 1e-5)
        return capsys.readouterr().out.splitlines()

    assert printed() == ["tile 0 starts from 0.0", "tile 64 starts from 0.0"]
    assert printed(forgotten, hoisted) == ["tile 0 starts from 0.0", "tile 64 starts from 8192.0"]


def test_an_overflow_to_infinity_stops_at_its_line():
    x, w = al.testing.random((5, 96), "float16"), np.ones(96, "float16")
    x[3, 70] = 300
    assert library.rms_norm(96, "float16")(x, w, 1e-6, stop_at="non-finite")[3].all()

    buggy = edited(library.rms_norm, ("T.float32(x[i, j])", "x[i, j]"))(96, "float16")
    assert not buggy(x, w, 1e-6)[3].any()  # a row of zeros, and no infinity to be seen
    with pytest.raises(Fault, match=r"makes inf from 300\.0 and 300\.0") as caught:
        buggy(x, w, 1e-6, stop_at="non-finite")
    assert "total[i] += value * value" in caught.value.python_line
    assert np.argwhere(caught.value.tiles["x"] == 300).tolist() == [[3, 70]]


def test_a_tail_that_is_one_short_shows_in_the_faults_tiles():
    x = al.testing.random((3, 100))
    library.layer_norm(100, "float32")(x, x[0], x[1], 1e-5)
    buggy = edited(library.layer_norm, ("T.copy(B, b)", "T.copy(B[: cols - 1], b[: cols - 1])"))
    with pytest.raises(Fault, match="uninitialized") as caught:
        buggy(100, "float32")(x, x[0], x[1], 1e-5)
    tiles = caught.value.tiles
    assert np.flatnonzero(tiles["y"][0].mask).tolist() == [99]
    assert [name for name in "xwb" if tiles[name].mask.ravel()[99]] == ["b"]


def test_a_wrong_scale_breaks_an_assertion_in_the_region():
    bug = "_LEAST_PEAK) / _FP8_MAX", "_LEAST_PEAK) / 480.0"
    check = "T.device_assert(T.abs(x[i, j] / scale[i]) < 449, 'too large for fp8')"
    look = after("q[i, j] = x[i, j] / scale[i]", check, 24)
    x = al.testing.random((64, 128), "bfloat16")
    edited(library.quantize_per_group, look)(256)(np.tile(x, 2))
    with pytest.raises(Fault, match="too large for fp8") as caught:
        edited(library.quantize_per_group, look, bug)(256)(np.tile(x, 2))
    tiles = caught.value.tiles
    peaks = np.abs(tiles["x"].astype("float32")).max(axis=1)
    np.testing.assert_allclose(peaks / tiles["scale"], 480, rtol=1e-6)
