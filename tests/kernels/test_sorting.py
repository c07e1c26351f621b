"""`T.sort`, `T.topk` and `T.histogram` agree with plain Python, by every method and path."""

from contextlib import nullcontext

import numpy as np
import pytest

import ascend_lang as al
import ascend_lang.language as T
from ascend_lang.emulator import Fault
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels import plain
from tests.kernels.programs import SIMD, SIMT, Program, on_both_paths, small
from tests.language.refusals import kernel_running, refused

sweep = pytest.mark.sweep
TYPES = ["float32", "int32", "bfloat16", "int64", "uint8", "float16", "uint32", "uint64", "int8"]
TYPES += ["int16", "uint16", "bool", "float8_e4m3fn", "float8_e5m2"]


def awkward(shape, dtype, seed=0):
    """Random bits, many ties, and each of the type's special values several times."""
    rng, kind = np.random.default_rng(seed), plain.numpy_type(dtype)
    if dtype == "bool":
        return rng.random(shape) < 0.5
    unsigned = np.dtype(f"u{kind.itemsize}")
    values = np.frombuffer(rng.bytes(np.prod(shape) * kind.itemsize), kind).reshape(shape)
    top = 1 << (8 * kind.itemsize - 1)  # the ends of integers; zeros, subnormals and NaNs of floats
    special = np.array([0, 1, top - 1, top, top + 1, 2 * top - 1], unsigned).view(kind)
    if plain.is_float(dtype):
        special = np.concatenate([special, np.float32([np.inf, -np.inf, 1]).astype(kind)])
    return np.where(rng.random(shape) < 0.4, rng.choice(special, shape), values)


def selection(x, k=None, dim=-1, index="int32"):
    shape = list(x.shape)
    shape[dim] = k or shape[dim]
    return {"x": x, "values": np.zeros(shape, x.dtype), "indices": np.zeros(shape, index)}


def bits(array):
    return array.view(f"u{array.itemsize}")


def check(program, region=SIMD):
    """Compare with the plain meaning, bit for bit. Gives the emitted text."""
    kernel = program.compile(region)
    tiles = {name: array.copy() for name, array in program.tiles.items()}
    kernel(*tiles.values(), *program.scalars.values())
    for name, expected in program.plain().items():
        np.testing.assert_array_equal(bits(tiles[name]), bits(expected), name)
    return kernel.source


# With a variable that lives across it, a sort cannot leave its region for the sort instructions.
IN_REGISTERS = "kept = T.alloc_var('int32', init=indices[0, 0])\n{}\nspare[0] = kept"


@pytest.mark.parametrize(
    ("region", "dtype", "shape", "k", "largest", "method"),
    [
        (SIMD, "float32", (2, 150), 150, False, "MrgSort"),
        (SIMD, "int32", (700,), 300, True, "MrgSort"),
        (SIMD, "float32", (40, 16), 3, True, "x_keys1"),
        (SIMT, "int64", (1, 100), 2, False, "x_keys1"),
        (SIMT, "bfloat16", (90,), 90, True, "x_merged"),
    ],
)
def test_the_fastest_method_is_chosen(region, dtype, shape, k, largest, method):
    tiles = selection(awkward(shape, dtype), k)
    source = check(Program(f"T.topk(x, values, indices, largest={largest})", tiles), region)
    assert method in source
    assert_valid_cxx(source)


@pytest.mark.parametrize(("region", "method"), [(SIMD, "Histograms"), (SIMT, "asc_atomic_add")])
def test_values_outside_the_bins_are_not_counted(region, method):
    tiles = {"x": small((3, 70), "int32") * 40, "counts": small(300, "int32")}
    assert method in check(Program("T.histogram(x, counts)", tiles), region)


@sweep
@pytest.mark.parametrize("descending", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_sort_instructions_order_every_type(dtype, descending):
    body = f"T.sort(x, values, indices, descending={descending})"
    assert "MrgSort" in check(Program(body, selection(awkward((2, 150), dtype))))


@sweep
@on_both_paths
@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize("dtype", TYPES)
def test_a_tournament_orders_every_type(dtype, largest, region):
    body = f"T.topk(x, values, indices, largest={largest})"
    x = awkward((40, 16 if largest else 13), dtype)
    x[:20] = x[:20, :1]  # whole lines of one value, which may be the lowest key
    assert "x_keys1" in check(Program(body, selection(x, 3)), region)


@sweep
@on_both_paths
@pytest.mark.parametrize("dtype", TYPES)
def test_merging_orders_every_type(dtype, region):
    body = IN_REGISTERS.format(f"T.sort(x, values, indices, descending={'16' in dtype})")
    tiles = selection(awkward((1, 90), dtype)) | {"spare": np.ones(1, "int32")}
    assert "x_merged" in (source := check(Program(body, tiles), region))
    assert "Sort32" not in source


@sweep
@on_both_paths
@pytest.mark.parametrize(
    ("shape", "k", "dim"),
    [
        ((1,), 1, 0), ((1000,), 5, 0), ((33, 6), 33, 0), ((3, 70, 5), 4, 1), ((2,), 2, 0),
        ((5, 1), 1, 1), ((7, 100), 1, 1), ((64, 256), 8, 1), ((700,), 300, 0), ((1, 65), 65, 1),
        ((70, 32), 32, 1), ((2, 3, 129), 129, 2), ((4, 4, 4), 2, 0), ((5000,), 3, 0),
    ],
)  # fmt: skip
def test_any_length_and_axis(shape, k, dim, region):
    tiles = selection(awkward(shape, "float32"), k, dim, "int64" if k % 2 else "int32")
    check(Program(f"T.topk(x, values, indices, dim={dim})", tiles), region)


@sweep
@pytest.mark.parametrize(
    ("length", "method"),
    [(9000, "MrgSort"), (14000, "x_order")],
)
def test_lines_past_the_limits_of_one_instruction_or_of_the_ub(length, method):
    tiles = selection(awkward((length,), "float32"))
    assert method in check(Program("T.sort(x, values, indices)", tiles))


BODIES = {
    "in place": "T.sort(x, x, indices)",
    "no indices": "T.sort(x, values, descending=True)",
    "overlapping slices": "T.topk(x[:, 3:], x[:, :5], indices[:, 1:6])",
    "rows in a loop": "for r in range(3):\n T.sort(x[r, 1:], values[2 - r, :99], indices[r, 1:])",
    "in a branch": "if n > 5:\n    T.sort(x, values, indices)\nelse:\n    T.fill(values, 1)",
    "run-time length": "T.sort(x[:, :n], values[:, :n], indices[:, :n])",
    "run-time k": "T.topk(x[0, :], values[0, :n], indices[0, :n])",
    "short run-time k": "T.topk(x[:, :n], values[:, :n // 32 % 4], indices[:, :n // 32 % 4])",
    "run-time rows": "T.sort(x[:n // 32, :], values[:n // 32, :])",
    "between loops": """
        for i, j in T.Parallel(3, 100):
            values[i, j] = -x[i, j]
        T.sort(values, x, indices)
        for i, j in T.Parallel(3, 100):
            indices[i, j] += 1
    """,
    "into another type": "T.sort(indices, values, descending=True)",
}


@sweep
@on_both_paths
@pytest.mark.parametrize("case", BODIES)
def test_operands_may_be_any_slices(case, region):
    tiles = selection(small((3, 100))) | {"indices": small((3, 100), "int32")}
    for n in (70, 0) if "run-time" in case else (70,):
        check(Program(BODIES[case], tiles, {"n": n}), region)


@sweep
@on_both_paths
@pytest.mark.parametrize(
    ("dtype", "shape", "bins", "counted_in"),
    [
        ("uint8", (1000,), 256, "int32"), ("int32", (3, 70), 10, "int32"),
        ("int16", (5000,), 700, "int64"), ("float32", (300,), 129, "float32"),
        ("int64", (2, 3, 50), 1, "uint8"), ("bool", (77,), 2, "uint32"),
        ("int8", (1,), 300, "int16"), ("uint64", (256,), 64, "int32"),
        ("bfloat16", (9, 9), 5, "int32"), ("uint32", (40,), 65536, "uint8"),
    ],
)  # fmt: skip
def test_histogram(dtype, shape, bins, counted_in, region):
    if bins > 50000 and region != SIMD:
        bins = 20000  # threads count in 32 bits
    rng = np.random.default_rng(0)
    near = (
        rng.uniform(-2, bins + 2, shape) if "float" in dtype else rng.integers(-2, bins + 2, shape)
    )
    x = np.where(
        rng.random(shape) < 0.7, near.astype(plain.numpy_type(dtype)), awkward(shape, dtype)
    )
    tiles = {"x": x, "counts": small(bins, counted_in)}
    source = check(Program(f"T.histogram(x, counts, clear={bins % 2 == 0})", tiles), region)
    assert ("Histograms" in source) == (region == SIMD and bins < 65536)


@sweep
@on_both_paths
@pytest.mark.parametrize(
    "body",
    [
        "T.histogram(x[1:, :n], counts[1, 2:n // 8])",
        "for r in range(3):\n    T.histogram(x[r, :], counts[r, :])",
        "T.histogram(x, x[1, :9], clear=False)",
    ],
)
def test_histogram_of_slices(body, region):
    tiles = {"x": small((3, 100), "int32"), "counts": small((3, 12), "int32")}
    check(Program(body, tiles, {"n": 70}), region)


@sweep
def test_a_count_may_pass_sixteen_bits():
    tiles = {"x": np.full(70000, 3, "uint8"), "counts": np.ones(4, "int32")}
    assert list(Program("T.histogram(x, counts)", tiles).emulated()["counts"]) == [0, 0, 0, 70000]


def test_each_thread_sorts_and_counts_its_own_row():
    @T.prim_func
    def main(X: T.Tensor((40, 21), "int32"), Y: T.Tensor((3, 40, 21), "int32")):
        with T.Kernel(1):
            x = T.alloc_shared((40, 21), "int32")
            T.copy(X, x)
            with T.SimtVF(threads=32):
                values, indices = T.alloc_local(21, "int32"), T.alloc_local(21, "int32")
                for row in range(T.get_thread_binding(), 40, 32):
                    T.sort(x[row, :], values, indices)
                    T.copy(indices, Y[0, row, :])
                    T.topk(values, x[row, :3], indices[:3])
                    T.copy(x[row, :], Y[1, row, :])
                    T.histogram(values, indices)
                    T.copy(indices, Y[2, row, :])

    x = small((40, 21), "int32")
    order, tops, counts = al.compile(main, out_idx=1)(x)
    np.testing.assert_array_equal(order, x.argsort(kind="stable"))
    np.testing.assert_array_equal(tops[:, :3], np.sort(x)[:, :-4:-1])
    np.testing.assert_array_equal(counts, (x[:, :, None] == np.arange(21)).sum(axis=1))


@sweep
@pytest.mark.parametrize("k", [3, 50])
def test_fragments_as_operands(k):
    @T.prim_func
    def main(X: T.Tensor((3, 50)), Order: T.Tensor((3, k), "int32"), Counts: T.Tensor(5, "int32")):
        with T.Kernel(1), T.SimtVF(threads=64):
            x, values = T.alloc_fragment((3, 50), "float32"), T.alloc_fragment((3, k), "float32")
            order, counts = T.alloc_fragment((3, k), "int32"), T.alloc_fragment(5, "int32")
            T.copy(X, x)
            T.topk(x, values, order)
            T.histogram(x, counts)
            T.copy(order, Order)
            T.copy(counts, Counts)

    order, counts = al.compile(main, out_idx=[1, 2])(x := small((3, 50)))
    np.testing.assert_array_equal(order, (-x).argsort(kind="stable")[:, :k])
    assert list(counts) == [(x == value).sum() for value in range(5)]


def lowest_of_clipped_tiles(cols, region, cleared_to=None):
    """Sorts the negated rows of tiles of 8 x 100, and keeps 60 of each."""
    rows = T.dynamic("rows")

    @T.prim_func
    def main(X: T.Tensor((rows, cols)), Y: T.Tensor((rows, 60))):
        with T.Kernel(2) as core:
            x, negated = T.alloc_shared((8, 100), "float32"), T.alloc_shared((8, 100), "float32")
            y = T.alloc_shared((8, 60), "float32")
            for t in T.Persistent([T.ceildiv(rows, 8)], 2, core, num_stages=2):
                if cleared_to is not None:
                    T.fill(x, cleared_to)
                T.copy(X[t * 8, 0], x)
                for i, j in T.Parallel(8, 100):
                    negated[i, j] = -x[i, j]
                with region():
                    T.topk(negated, y, None)
                T.copy(y, Y[t * 8, 0])

    return al.compile(main, out_idx=1)


@pytest.mark.parametrize("region", [nullcontext, pytest.param(T.SimtVF, marks=sweep)])
def test_a_short_last_tile_needs_no_padding(region):
    x = small((45, 100))
    np.testing.assert_array_equal(lowest_of_clipped_tiles(100, region)(x), -np.sort(x)[:, :60])


@sweep
def test_missing_columns_are_reported_unless_the_kernel_pads_them():
    x = small((5, 90))
    with pytest.raises(Fault, match="uninitialized"):
        lowest_of_clipped_tiles(90, nullcontext)(x)
    padded = lowest_of_clipped_tiles(90, nullcontext, cleared_to=99)
    np.testing.assert_array_equal(padded(x), -np.sort(x)[:, :60])


def tile(*shape, dtype="int32"):
    return T.alloc_shared(shape, dtype)


@pytest.mark.parametrize(
    ("body", "code", "words"),
    [
        (lambda X, x, y: T.topk(x[:, :3], y, tile(4, 8)), "shape-mismatch", "k is 8"),
        (lambda X, x, y: T.topk(x, y[:2, :2], tile(2, 2)), "shape-mismatch", "only along dim -1"),
        (lambda X, x, y: T.topk(x, y[:, :2], tile(4, 3)), "shape-mismatch", "(4, 3)"),
        (lambda X, x, y: T.sort(x, y[:, :2]), "shape-mismatch", "T.topk"),
        (lambda X, x, y: T.sort(x, y, tile(4, 8, dtype="int16")), "type-mismatch", "32 or 64"),
        (lambda X, x, y: T.sort(x, y, x), "type-mismatch", "float32"),
        (lambda X, x, y: T.sort(x, y, dim=2), "bad-argument", "out of range"),
        (lambda X, x, y: T.sort(x, y, descending=x[0, 0] > 0), "bad-argument", "True or False"),
        (lambda X, x, y: T.sort(x, y, -1), "type-mismatch", "`indices` must be a buffer"),
        (lambda X, x, y: T.sort(x, (both := tile(4, 8)), both), "bad-argument", "apart"),
        (lambda X, x, y: T.sort(X, y), "misplaced", "in GM"),
        (lambda X, x, y: T.histogram(x, tile(2, 2)), "shape-mismatch", "one axis"),
        (lambda X, x, y: T.histogram(x, tile(9, dtype="float16")), "type-mismatch", "integers"),
    ],
)
def test_bad_arguments(body, code, words):
    with refused(code, "body(X, x, y)", words):
        kernel_running(body)


@sweep
@on_both_paths
def test_a_run_time_k_past_the_length_is_reported(region):
    program = Program("T.topk(x[:9], values[:k], indices[:k])", selection(small(20)), {"k": 10})
    with pytest.raises(Fault, match="out-of-bounds"):
        program.emulated(region)
