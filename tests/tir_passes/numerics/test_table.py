"""Every operator and cast, for every type, on edge values, gives the same bits on every unit."""

import itertools
import re

import ml_dtypes
import numpy as np
import pytest

import ascend_lang as al
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import UNITS, func, on_tiles
from tests.tir_passes.numerics.meanings import casts, converted, meanings
from tests.tir_passes.numerics.running import computed
from tests.tir_passes.simd.select.harness import (
    ALL_TYPES,
    FLOATS,
    assert_same,
    awkward_values,
    numpy_type,
)

PRECISIONS = ("default", "exact", "fast")


def table(units, quick, precisions=PRECISIONS):
    """Each type on each unit, and floats at each precision. Only the `quick` run by default."""
    rows = [
        (name, unit, precision)
        for name, unit in itertools.product(ALL_TYPES, units)
        for precision in (precisions if name in FLOATS else precisions[:1])
    ]
    cases = [pytest.param(*row, marks=[pytest.mark.sweep] * (row not in quick)) for row in rows]
    return pytest.mark.parametrize(("name", "unit", "precision"), cases)


def edges(name):
    dtype = numpy_type(name)
    if name == "bool":
        return np.array([False, True])
    if name not in FLOATS:
        info = np.iinfo(dtype)
        numbers = [info.min, info.min + 1, -7, -1, 0, 1, 2, 3, 7, info.bits - 1, info.bits]
        numbers += [100, info.max // 2 + 1, info.max - 1, info.max]
        return np.array([n % (1 << 64) for n in numbers], np.uint64).astype(dtype)
    info = ml_dtypes.finfo(dtype)
    sizes = [0, float(info.smallest_subnormal), float(info.smallest_normal), 0.3, 0.5, 1, 2.5, 3]
    sizes += [float(info.max)] if name == "float8_e4m3fn" else [float(info.max), np.inf]
    return np.array([*sizes, *(-size for size in sizes), np.nan]).astype(dtype)


def pairs(name, random=128):
    """Every pair of edge values, and then some random ones."""
    rng = np.random.default_rng(0)
    others = [rng.permutation(awkward_values(name, rng, 512))[:random] for _ in "ab"]
    grids = np.meshgrid(edges(name), edges(name))
    return [np.concatenate([x.ravel(), more]) for x, more in zip(grids, others, strict=True)]


def near_ties(name):
    """Values around the points where rounding to a narrower float changes direction."""
    if name == "bool":
        return edges(name)
    dtype, kept = numpy_type(name), (2, 3, 7, 10, 23)  # each float type's bits after the point
    ties = [(2 << bits) + odd for bits in kept for odd in (1, 3, (2 << bits) - 1)]
    if name not in FLOATS:
        tops = [top for top in (9, 16, 25, 31, 32, 39, 53, 63, 64) if top <= 8 * dtype.itemsize]
        centres = [tie << top >> tie.bit_length() for tie in ties for top in tops]
        numbers = [sign * (n + step) for n in centres for step in (-1, 0, 1) for sign in (1, -1)]
        return np.array([n % (1 << 64) for n in numbers], np.uint64).astype(dtype)
    tops = (-132, -23, -15, -8, -6, 1, 9, 16, 128)
    centres = [tie * 2.0 ** (top - tie.bit_length()) for tie in [1, 3, *ties] for top in tops]
    with np.errstate(over="ignore"):
        bits = np.array(centres).astype(dtype).view(f"u{dtype.itemsize}")
    sign = 1 << (8 * dtype.itemsize - 1)
    return np.unique(np.concatenate([bits - 1, bits, (bits + 1) | sign])).view(dtype)


def check(unit, expected, a, b, **options):
    types = {text: values.dtype.name for text, values in expected.items()}
    kernel, results = computed(unit, types, a, b, **options)
    for text, values in expected.items():
        assert_same(results[text], values, text)
    return kernel


@table(
    UNITS,
    quick=[
        *((name, unit, "default") for name in ("int32", "float8_e5m2") for unit in UNITS),
        *(("float32", unit, "default") for unit in ("scalar", "simd")),
        ("float32", "simt", "exact"),
        ("uint16", "simt", "default"),
        ("int64", "scalar", "default"),
    ],
)
def test_operators(name, unit, precision):
    a, b = pairs(name)
    assert_valid_cxx(check(unit, meanings(a, b, precision), a, b, precision=precision).source)


@table(
    UNITS,
    quick=[(name, unit, "default") for name in ("float32", "int32", "uint64") for unit in UNITS],
)
def test_casts(name, unit, precision):
    rng = np.random.default_rng(0)
    a = np.concatenate([edges(name), near_ties(name), awkward_values(name, rng, 256)])
    kernel = check(unit, casts(a), a, a, precision=precision)
    assert_valid_cxx(kernel.source)


@table(("simd", "simt"), quick=[("int32", "simd", "default"), ("bfloat16", "simt", "default")])
def test_operands_that_are_scalars_from_outside_the_region(name, unit, precision):
    a, b = pairs(name, random=0)
    check(unit, meanings(a, b, precision) | casts(a), a, b, uniform=True, precision=precision)


@pytest.mark.parametrize("unit", ["scalar", "simd"])
@pytest.mark.parametrize("name", ["uint8", "uint32", "uint64"])
def test_unsigned_scalars_meet_floats_without_a_cast_that_the_chip_refuses(name, unit):
    a = np.concatenate([edges(name), near_ties(name)[::5]])
    rounded = converted(a, "float32")
    expected = {
        "a * 0.5": rounded * np.float32(0.5),
        "T.max(a, 2.5)": np.maximum(rounded, np.float32(2.5)),
        "T.bfloat16(a)": converted(a, "bfloat16"),
        f"T.{name}(T.floor(a * 0.75))": converted(np.floor(rounded * np.float32(0.75)), name),
    }
    text = check(unit, expected, a, a, uniform=unit == "simd").source
    assert not re.search(r"\(bfloat16_t\)[a-zA-Z(]|\(float\)[ab]\b", text)


def literal(value):
    """A typed constant. Bits alone can give e5m2's infinity."""
    name = value.dtype.name
    if name not in FLOATS:
        return f"T.{name}({value.item()})"
    if name == "float8_e5m2" and np.isinf(value):
        return f"T.reinterpret(T.uint8({value.view('uint8')}), '{name}')"
    return f"T.{name}(float('{float(value)}'))"


def with_literal(text, operand, value):
    return re.sub(rf"\b{operand}\b", literal(value), text)


def is_refused(text, b):
    """The parser refuses an integer division by a literal 0, and a shift by a negative literal."""
    if b.dtype.name in FLOATS:
        return False
    return bool(b == 0 if re.search("//|%|div|mod", text) else b < 0 and re.search("<<|>>", text))


@table(UNITS, quick=[("int8", "simd", "default")], precisions=["exact"])
def test_a_literal_on_the_right(name, unit, precision):
    a = edges(name)
    for b in a:
        expected = {
            with_literal(text, "b", b): values
            for text, values in meanings(a, np.full_like(a, b), precision).items()
            if re.search(r"\bb\b", text) and not is_refused(text, b)
        }
        check(unit, expected, a, a, precision=precision)


@table(["scalar"], quick=[("float16", "scalar", "exact")], precisions=["exact"])
def test_literals_fold_to_what_a_unit_computes(name, unit, precision):
    rng = np.random.default_rng(0)
    a, b = (x[rng.permutation(len(x))[:10]] for x in pairs(name, random=0))
    expected = {
        with_literal(with_literal(text, "a", a[k]), "b", b[k]): values[k]
        for text, values in (meanings(a, b, precision) | casts(a)).items()
        for k in range(len(a))
        if not is_refused(text, b[k])
    }
    assert_scalars(expected, precision)


def assert_scalars(expected, precision="default"):
    """`expected` has the numpy scalar that each expression should give."""
    groups = {}
    for text, value in expected.items():
        groups.setdefault(value.dtype.name, []).append(text)
    parameters = [f"Y_{name}: T.Tensor({len(texts)}, '{name}')" for name, texts in groups.items()]
    stores = [f"Y_{name}[{k}] = {x}" for name, texts in groups.items() for k, x in enumerate(texts)]
    outputs = [np.zeros(len(texts), numpy_type(name)) for name, texts in groups.items()]
    al.compile(func(", ".join(parameters), "\n".join(stores)), precision=precision)(*outputs)
    for texts, actual in zip(groups.values(), outputs, strict=True):
        assert_same(actual, np.array([expected[text] for text in texts]), str(texts))


@pytest.mark.parametrize("name", ["int64", "uint64"])
def test_wide_integer_literals_round_once(name):
    a = near_ties(name)[::7]
    results = {target: converted(a, target) for target in ("float32", "bfloat16")}
    assert_scalars({f"T.{t}({x})": y[k] for t, y in results.items() for k, x in enumerate(a)})


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("count", [256, pytest.param(20000, marks=pytest.mark.sweep)])
def test_float_remainders_are_exact_for_any_exponents(unit, count):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2**32, (2, count), dtype=np.uint32)
    bits[1, ::4] >>= rng.integers(8, 32, count // 4, dtype=np.uint32)  # subnormal divisors
    bits[1, 1::4] |= 0x7FFFF0  # the largest mantissas
    a, b = bits.view(np.float32)
    with np.errstate(all="ignore"):
        check(unit, {"a % b": a % b, "a // b": a // b}, a, b)


@pytest.mark.parametrize("unit", ["simd", "simt"])
def test_e5m2_infinity_survives_reductions_by_max_and_min(unit):
    x = np.array([-np.inf, 1.5, np.inf, 57344], ml_dtypes.float8_e5m2)
    body = """
        T.cummax(x, y[0:4])
        T.reduce_max(x[0:1], y[4:5])
        T.reduce_min(x, y[5:6], clear=False)
        T.reduce_sum(x[1:4], y[6:7])
        for j in T.Parallel(4):
            y[7] = T.max(y[7], x[j])
    """
    expected = np.array([-np.inf, 1.5, np.inf, np.inf, -np.inf, -np.inf, 57344, np.inf], x.dtype)
    assert_same(on_tiles(x, x.dtype.name, body, unit, out_shape=(8,))(x), expected)
