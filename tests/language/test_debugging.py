"""`T.print`, `T.inspect` and `T.device_assert` on every unit."""

import pickle

import numpy as np
import pytest
from ml_dtypes import bfloat16

import ascend_lang as al
from ascend_lang.emulator import Fault
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import UNITS, kernel, on_tiles, same

on_each_unit = pytest.mark.parametrize("unit", UNITS)
REGIONS = {"scalar": "if True", "simd": "with T.SimdVF()", "simt": "with T.SimtVF(threads=64)"}


def loop(unit):
    return "range" if unit == "scalar" else "T.Parallel"


@on_each_unit
def test_floats_read_back_exactly(unit, capsys):
    x = np.float32([1e-8, 0.1, -0.0, np.inf, 3.4e38, 1 / 3])
    body = (
        f"for j in {loop(unit)}(6):\n    T.print(f'core {{core}} has {{j:2d}} 100%:', x[j], 'ok')"
    )
    printing = on_tiles(x, "float32", body, unit)
    printing(x)
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "core 0 has  0 100%: 1e-08 ok"
    assert np.float32([line.split()[-2] for line in lines]).tobytes() == x.tobytes()
    assert_valid_cxx(printing.source)


def test_a_simd_loop_prints_its_active_lanes_in_order(capsys):
    x = np.arange(400).reshape(2, 200).astype(bfloat16)
    body = """
        for i, j in T.Parallel(2, 200):
            y[i, j] = x[i, j] * 2.0
            if j % 99 == 1:
                T.print((i, j), f"{y[i, j]:.1f}", T.int64(j) << 40, j > 1)
        T.print(y[1, :2])
    """
    on_tiles(x, "float32", body)(x)
    assert capsys.readouterr().out.splitlines() == [
        *(
            f"[{i}, {j}] {2 * float(x[i, j])} {j << 40} {int(j > 1)}"
            for i in (0, 1)
            for j in (1, 100, 199)
        ),
        "y:",
        " 400.0 402.0",
    ]


@on_each_unit
@pytest.mark.parametrize("mode", ["fast", "reference"])
def test_inspect_shows_tiles_as_they_are_in_program_order(unit, mode):
    seen, x = [], al.testing.random((5, 37), "bfloat16")
    body = f"""
        x = T.alloc_shared((3, 37), "bfloat16")
        T.copy(X[core * 3, 0], x)
        {REGIONS[unit]}:
            T.inspect(see, "loaded", core, x)
            for i, j in T.Parallel(3, 37):
                x[i, j] = -x[i, j]
            T.inspect(see, "negated", core, x[1, 30 : 32 + core])
        T.copy(x, X[core * 3, 0])
    """
    inspecting = kernel(
        "X: T.Tensor((5, 37), 'bfloat16')", body, blocks=2, see=lambda *a: seen.append(a)
    )
    result = x.copy()
    inspecting(result, mode=mode)
    assert [(what, core) for what, core, _ in seen] == [
        (what, core) for core in (0, 1) for what in ("loaded", "negated")
    ]
    tiles = [tile for *_, tile in seen]
    assert tiles[0].dtype == bfloat16 and not tiles[0].mask.any()
    same(tiles[0], x[:3]), same(tiles[2][:2], x[3:]), same(tiles[3], -x[4, 30:33]), same(result, -x)
    same(tiles[2].mask, [[False], [False], [True]])  # the load left that row out
    assert "--" in repr(tiles[2])
    assert_valid_cxx(inspecting.source)
    pickle.loads(pickle.dumps(inspecting))(result)
    assert len(seen) == 4


def test_inspect_takes_fragments_tensors_and_a_threads_own_array():
    seen, x = [], np.arange(128, dtype="int64").reshape(2, 64) << 33
    body = """
        T.inspect(seen.append, X[-1, :3])
        with T.SimtVF(threads=32):
            part, own = T.alloc_fragment((2, 64), "int64"), T.alloc_local((2,), "int32")
            T.copy(X, part)
            T.inspect(seen.append, part)
            own[1] = T.get_thread_binding()
            T.inspect(seen.append, own)
    """
    kernel("X: T.Tensor((2, 64), 'int64')", body, seen=seen)(x)
    same(seen[0], x[1, :3]), same(seen[1], x)
    assert [own.tolist() for own in seen[2:]] == [[None, thread] for thread in range(32)]


def test_what_was_seen_before_a_fault_is_shown():
    seen, x = [], np.int32([1, 99])
    body = "for j in range(2):\n    T.inspect(seen.append, X[j])\n    X[0] = X[X[j]]"
    with pytest.raises(Fault, match="out-of-bounds"):
        kernel("X: T.Tensor((2,), 'int32')", body, seen=seen)(x)
    assert seen == [1, 99]


@pytest.mark.parametrize("cols", [24, 1000])
def test_looking_changes_no_bit_of_a_softmax(cols):
    x = al.testing.random((16, cols))
    steps = [
        "peak, total = T.alloc_shared(16, 'float32'), T.alloc_shared(16, 'float32')",
        "T.reduce_max(x, peak, dim=1)",
        f"for i, j in T.Parallel(16, {cols}):\n    y[i, j] = T.exp(x[i, j] - peak[i])",
        "T.reduce_sum(y, total, dim=1)",
        f"for i, j in T.Parallel(16, {cols}):\n    y[i, j] /= total[i]",
    ]
    plain = on_tiles(x, "float32", "\n".join(steps))
    watched = on_tiles(x, "float32", "\nT.inspect(len, y)\nT.print(peak)\n".join(steps))
    same(watched(x), plain(x))


def test_an_assertion_in_a_simd_region_stops_every_build():
    x = np.arange(200, dtype="int32")
    body = (
        "for j in T.Parallel(200):\n    T.device_assert(x[j] < 200, 'too large')\n    y[j] = x[j]"
    )
    checked = on_tiles(x, "int32", body)
    for build in (checked, checked.with_source("#define NDEBUG\n" + checked.source)):
        same(build(x), x)
        with pytest.raises(Fault, match="too large") as caught:
            build(x + 1)
        assert "T.device_assert" in caught.value.python_line


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("T.inspect(x)", "a Python function first"),
        ("T.inspect(print, [x])", "tiles and scalars"),
        ("for j in T.Parallel(8):\n    T.inspect(print, x)", "takes scalars"),
        ("T.print(f'{x[0]:^9}')", "with the format"),
        ("T.print(f'{x}')", "an item of its own"),
    ],
)
def test_refusals(statement, message):
    with pytest.raises(al.KernelError, match=message):
        on_tiles(np.zeros(8, "float32"), "float32", statement)
