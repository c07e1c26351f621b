"""Parallel loops of every form do what plain loops do, on both paths."""

import numpy as np
import pytest

from tests.kernels.programs import SIMD, Program, on_both_paths, small

pytestmark = on_both_paths


def check(region, body, scalars=None, **tiles):
    """Tiles are given as arrays, as shapes, or as a shape followed by a type."""
    arrays = {}
    for seed, (name, tile) in enumerate(tiles.items()):
        if isinstance(tile, tuple):
            typed = isinstance(tile[-1], str)
            tile = small(tile[:-1], tile[-1], seed) if typed else small(tile, seed=seed)
        arrays[name] = tile
    Program(body, arrays, scalars or {}).check(region, [True, False] if region == SIMD else [True])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8", "int64"])
@pytest.mark.parametrize("index", ["j + 3", "2 * j + 1", "j // 32", "j % 8", "j ^ 1", "299 - j"])
def test_a_read_in_any_pattern(region, index, dtype):
    check(region, f"for j in T.Parallel(140): y[j] = x[{index}]", x=(300, dtype), y=(140, dtype))


@pytest.mark.parametrize("dtype", ["float32", "float16", "uint8"])
@pytest.mark.parametrize("index", ["j + 3", "2 * j + 1", "j ^ 1", "299 - j"])
def test_a_write_in_any_pattern(region, index, dtype):
    check(region, f"for j in T.Parallel(140): y[{index}] = x[j]", x=(140, dtype), y=(300, dtype))


def test_indices_read_from_another_buffer(region):
    body = """
        for i, j in T.Parallel(5, 70):
            y[i, order[j]] = x[rows[i], 69 - order[j]]
    """
    order = np.random.default_rng(0).permutation(70).astype("int32")
    check(region, body, x=(4, 70), y=(5, 70), order=order, rows=np.array([3, 0, 3, 1, 2], "int16"))


def test_a_condition_keeps_an_access_inside_its_buffer(region):
    body = """
        for j in T.Parallel(100):
            before = x[j - 1] if j > 0 else x[0]
            y[j] = before
            if j < 99 and x[j + 1] > 0:
                z[j + 1] = x[j]
    """
    check(region, body, x=(100,), y=(100,), z=(100,))


def test_branches_variables_and_serial_loops(region):
    body = """
        for i, j in T.Parallel(3, 70):
            total = T.alloc_var("float32", init=0)
            for k in range(j % 4):
                if x[i, j + k] > 0:
                    total += x[i, j + k] * factor
                elif k == 1:
                    total = -total
            if shift > 1:
                y[i, j] = total
            else:
                y[i, j] = total + j
    """
    for shift in (0, 2):
        check(region, body, {"shift": shift, "factor": 2.0}, x=(3, 73), y=(3, 70))


def test_a_local_array(region):
    body = """
        for j in T.Parallel(70):
            window = T.alloc_local((3,), "float32")
            for k in range(3):
                window[k] = x[j + k]
            y[j] = window[0] * window[2] - window[1]
    """
    check(region, body, x=(72,), y=(70,))


def test_five_loops_deep(region):
    body = """
        for a, b, c, d, e in T.Parallel(2, 3, 2, 3, 5):
            y[e, d, c, b, a] = x[a, b, c, d, e] + a * e
    """
    check(region, body, x=(2, 3, 2, 3, 5), y=(5, 3, 2, 3, 2))


@pytest.mark.parametrize("count", [-5, 0, 1, 64, 299])
def test_an_extent_known_only_at_run_time(region, count):
    body = """
        for i, j in T.Parallel(2, count):
            y[i, j + 1] = x[i, j] * 2
            total[i] += x[i, j]
    """
    check(region, body, {"count": count}, x=(2, 300), y=(2, 300), total=(2,))


def test_an_extent_read_from_memory(region):
    body = """
        for i in T.Parallel(4):
            for j in T.Parallel(lengths[i]):
                total[i] += x[i, j]
    """
    check(region, body, x=(4, 90), total=(4,), lengths=np.array([90, 0, 1, 65], "int32"))


@pytest.mark.parametrize(
    ("update", "out"),
    [
        ("out[i] += x[i, j]", (6,)),
        ("out[j] -= x[i, j] * 2", (100,)),
        ("out[0] = x[i, j] + out[0] + 1", (1,)),
        ("out[i] = T.max(out[i], T.abs(x[i, j]) * j)", (6,)),
        ("out[i, j // 32] = T.min(out[i, j // 32], x[i, j])", (6, 4)),
        ("out[j % 8] += x[i, j]", (8,)),
        ("old = out[i]; new = T.max(old, x[i, j]); out[i] = new", (6,)),
        ("out[i, 0] += x[i, j]; out[i, 1] += x[i, j] * x[i, j]", (6, 2)),
    ],
)
def test_a_reduction_written_as_a_loop(region, update, out):
    check(region, f"for i, j in T.Parallel(6, 100): {update}", x=(6, 100), out=out)


def test_rows_and_columns_reduced_in_one_loop(region):
    body = """
        for i, j in T.Parallel(6, 100):
            if x[i, j] != 3:
                rows[i] += x[i, j]
            columns[j] = T.max(columns[j], x[i, j])
    """
    check(region, body, x=(6, 100), rows=(6,), columns=(100,))


def test_a_guard_keeps_a_reductions_target_inside_its_buffer(region):
    body = """
        for i, j in T.Parallel(8, 20):
            if i < 5:
                out[i] += x[i, j]
    """
    check(region, body, x=(8, 20), out=(5,))


def test_statements_between_parallel_loops(region):
    body = """
        largest = T.alloc_var("float32", init=-100)
        for j in T.Parallel(200):
            largest = T.max(largest, x[j])
        if largest > 5:
            out[1] = largest
        for step in range(3):
            out[0] = out[0] * 2 + out[1]
            for j in T.Parallel(200):
                x[j] = x[j] + out[0] - largest
    """
    check(region, body, x=(200,), out=(2,))


def test_a_recurrence_keeps_its_order(region):
    body = """
        for i in range(1, 6):
            for j in T.Parallel(70):
                x[i, j] = x[i - 1, 69 - j] * 2 - x[i, j]
        for j in range(1, 20):
            x[0, j] = x[0, j - 1] - x[0, j]
    """
    check(region, body, x=(6, 70))


def test_a_swap_reads_before_it_writes(region):
    body = """
        for j in T.Parallel(100):
            old = x[2 * j]
            x[2 * j] = x[2 * j + 1]
            x[2 * j + 1] = old
    """
    check(region, body, x=(200,))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(("shape", "dim"), [((200,), 0), ((20, 6), 1), ((3, 5, 70), 1)])
@pytest.mark.parametrize(("scan", "dtype"), [("cumsum", "float16"), ("cummax", "int32")])
def test_a_scan_in_place(region, scan, dtype, shape, dim, reverse):
    check(region, f"T.{scan}(x, dim={dim}, reverse={reverse})", x=(*shape, dtype))


def test_tile_operations_on_slices_at_run_time_offsets(region):
    body = """
        T.fill(y[shift : shift + 2, 1:50], 7)
        T.copy(x[0:2, shift : shift + 70], y[3:5, 5:75])
        T.cumsum(x[1:3, 2:90], y[0:2, shift : shift + 88], dim=1)
        T.reduce(x[:, shift:80], out[shift : shift + 3], "abssum", 1, False)
    """
    check(region, body, {"shift": 3}, x=(3, 100, "int8"), y=(5, 100, "float16"), out=(8, "int32"))


def test_a_copy_onto_its_own_input_reads_first(region):
    check(region, "T.copy(x[0:190], x[7:197])", x=(200,))


@pytest.mark.parametrize(
    ("source", "out", "kind"),
    [
        ("float8_e4m3fn", "float32", "sum"),
        ("float8_e5m2", "bfloat16", "absmax"),
        ("int64", "int64", "min"),
        ("int16", "int64", "sum"),
        ("uint16", "uint16", "bitxor"),
        ("bool", "bool", "bitxor"),
        ("bool", "int32", "sum"),
    ],
)
def test_reductions_of_the_rarer_types(region, source, out, kind):
    body = f"T.reduce(x, rows, '{kind}', 1, True); T.reduce(x, columns, '{kind}', 0, False)"
    check(region, body, x=(5, 70, source), rows=(5, out), columns=(70, out))


@pytest.mark.parametrize("kind", ["argmax", "argmin"])
@pytest.mark.parametrize(("shape", "dim"), [((6, 300), 1), ((40, 8), 1), ((9, 70), 0)])
def test_the_index_of_an_extreme_is_the_first(region, kind, shape, dim):
    x = small(shape)
    x[2, 5] = x[2, 7] = x[4, 7] = np.nan
    tiles = {"x": x, "out": small(shape[1 - dim], "int32")}
    result = Program(f"T.reduce_{kind}(x, out, dim={dim})", tiles).emulated(region)
    assert result["out"].tolist() == getattr(x, kind)(dim).tolist()


def test_index_arithmetic_wraps_like_any_other(region):
    body = """
        for j in T.Parallel(200):
            y[j] = x[(j * 1103515245 + 12345) % 100] + ((j * 65536 * 40000 + seed) >> 16)
    """
    check(region, body, {"seed": 2**31 - 5}, x=(100, "int32"), y=(200, "int32"))


def test_an_extent_that_depends_on_the_row(region):
    body = """
        for i in T.Parallel(40):
            for j in T.Parallel(i + 1):
                if j % 3 != 1:
                    total[i] += x[i, j]
    """
    check(region, body, x=(40, 40), total=(40,))
