"""`ceildiv` and ranges at the ends of their types, and facts about integers that may wrap."""

import itertools

import numpy as np
import pytest

import ascend_lang as al
from tests.kernels.cases import UNITS, elementwise, kernel, on_tiles, same

TYPES = ["int32", "int64", "uint32", "uint64", "int8", "uint8", "int16", "uint16"]
QUICK_TYPES = [*TYPES[:2], *(pytest.param(t, marks=pytest.mark.sweep) for t in TYPES[2:])]
REGIONS = {"scalar": "if True", "simd": "with T.SimdVF()", "simt": "with T.SimtVF(threads=32)"}


def ends(dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return sorted({n for n in (low, low + 1, -7, -1, 0, 1, 7, high - 1, high) if n >= low})


def ceiling(a, b, dtype):
    return np.array(-(-a // b) % 2**64 if b else 0, "uint64").astype(dtype)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("dtype", QUICK_TYPES)
def test_ceildiv(unit, dtype):
    pairs = list(itertools.product(ends(dtype), repeat=2))
    x, high = np.array(pairs, dtype).T.copy(), ends(dtype)[-1]
    body = f"""
    for j in {"range" if unit == "scalar" else "T.Parallel"}({len(pairs)}):
        y[0, j] = T.ceildiv(x[0, j], x[1, j])
        y[1, j] = T.ceildiv(x[0, j], 7)
        y[2, j] = T.ceildiv(x[0, j], {high})
    """
    got = on_tiles(x, dtype, body, unit, out_shape=(3, len(pairs)))(x)
    same(got.T, [[ceiling(a, by, dtype) for by in (b, 7, high)] for a, b in pairs])


def walked(unit, dtype, arguments):
    """A kernel that gives the length of a range up to 4, and its first values."""
    body = f"""
    y = T.alloc_shared((5,), "{dtype}")
    T.clear(y)
    {REGIONS[unit]}:
        for lane in {"range" if unit == "scalar" else "T.Parallel"}(1):
            count = T.alloc_var("int32", init=0)
            for i in range({arguments}):
                if count == 4:
                    break
                count += 1
                y[count] = i
            y[0] = count
    T.copy(y, Y)
    """
    return kernel(
        f"Y: T.Tensor((5,), '{dtype}'), a: T.{dtype}, b: T.{dtype}, c: T.{dtype}", body, 0
    )


def in_python(*arguments):
    first = list(itertools.islice(range(*arguments), 4)) if arguments[2] else []
    return [len(first), *first, *[0] * (4 - len(first))]


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("dtype", QUICK_TYPES)
def test_a_range_with_a_run_time_step(unit, dtype):
    run = walked(unit, dtype, "a, b, c")
    for arguments in list(itertools.product(ends(dtype), repeat=3))[::7]:
        assert run(*arguments).tolist() == in_python(*arguments), arguments


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("dtype", QUICK_TYPES)
@pytest.mark.parametrize("step", [-3, 2**30])
def test_a_range_with_a_fixed_step(unit, dtype, step):
    run = walked(unit, dtype, f"a, b, {step}")
    for a, b in list(itertools.product(ends(dtype), repeat=2))[::2]:
        assert run(a, b, 0).tolist() == in_python(a, b, step), (a, b)


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(
    ("expression", "meaning"),
    [
        ("T.int32(T.uint8(j + 250)) % 61", lambda j: (j + 250) % 256 % 61),
        ("T.int32(T.int8(j + 120)) // 7", lambda j: (j + 120).astype("int8") // 7),
        ("(j + 2147483640) // 3", lambda j: (j + 2147483640) // 3),
        ("T.min(j * 2**28 + 7, j)", lambda j: np.minimum(j * 2**28 + 7, j)),
        ("(j << 28) >> 28", lambda j: (j << 28) >> 28),
        ("T.int32(T.uint32(j - 3) // 2**30)", lambda j: (j - 3).astype("uint32") // 2**30),
        ("T.int32(T.int64(j * 2**27) > 0)", lambda j: j * 2**27 > 0),
        ("-(j - 2147483647 - 1) % 5", lambda j: -(j - 2147483647 - 1) % 5),
        ("abs(j - 2147483647 - 1) // 9", lambda j: abs(j - 2147483647 - 1) // 9),
    ],
)
def test_arithmetic_on_a_counter_that_wraps(unit, expression, meaning):
    j = np.arange(70, dtype="int32")
    same(elementwise(unit, expression, j, "int32"), meaning(j))


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize(("end", "step"), [(3, 1), (-5, -2)])
def test_a_short_range_from_a_loaded_value(unit, end, step):
    x = np.array(ends("int32"), "int32")
    loop = "range" if unit == "scalar" else "T.Parallel"
    body = f"""
    for j in {loop}(9):
        for k in range(x[j], x[j] + {end}, {step}):
            y[j] += k % 9
    """
    expected = [sum(k % 9 for k in range(a, b, step)) for a, b in zip(x, x + end, strict=True)]
    same(on_tiles(x, "int32", body, unit)(x), expected)


@pytest.mark.parametrize("unit", ["simd", "simt"])
def test_an_extent_from_a_counter_that_has_no_known_limit(unit):
    body = """
    for j in T.Parallel(n):
        if j < 70:
            for k in range(j ^ 1):
                y[j] = k - y[j]
    """
    x = np.arange(70, dtype="int32")
    same(on_tiles(x, "int32", body, unit, ", n: T.int32")(x, 67), (x ^ 1) // 2 * (x < 67))


def test_a_range_that_no_type_holds_is_refused():
    with pytest.raises(al.KernelError, match="fits no index type"):
        walked("scalar", "uint64", "a - 1, -1, -1")
    assert walked("scalar", "uint64", "T.int64(a) - 1, -1, -1")(2, 0, 0).tolist() == [2, 1, 0, 0, 0]
