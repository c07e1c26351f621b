"""Loads and stores of every pattern, width, alignment and mask, against numpy's indexing."""

import numpy as np
import pytest

from ascend_lang.language.base.value import Value
from ascend_lang.tir_passes.ir.ops import vector
from ascend_lang.tir_passes.ir.ops.vector import Pattern
from tests.cxx.syntax import assert_valid_cxx
from tests.tir_passes.simd.select.harness import (
    LANES,
    assert_same,
    compile_region,
    counted,
    numpy_type,
    run_region,
    types_and_lanes,
)

WIDTHS = ["bool", "int8", "float8_e4m3fn", "bfloat16", "float32", "int64"]
DISTINCT = [Pattern(), Pattern(2), Pattern(3), Pattern(-1), Pattern(1, 8, 16), Pattern(1, 32, 64)]
REPEATING = [Pattern(0), Pattern(0, 2, 1), Pattern(0, 8, 1), Pattern(0, 16, 1), Pattern(1, 8, 0)]


def data(name, size, seed=0):
    rng = np.random.default_rng(seed)
    if name == "int64":
        return rng.integers(-(1 << 62), 1 << 62, size)
    return rng.integers(0, 2 if name == "bool" else 120, size).astype(numpy_type(name))


def places(pattern, start, lanes):
    return np.array([start + pattern.element(lane) for lane in range(lanes)], int)


@types_and_lanes(WIDTHS)
def test_loads(name, lanes):
    """Each pattern, from aligned, odd and run-time offsets; with all lanes, and with a tail."""
    source = data(name, 1200)
    cases = [
        (pattern, start, count)
        for pattern in DISTINCT + REPEATING
        for start, count in ((256, lanes), (257, lanes), (None, lanes), (32, 21), (None, None))
    ]
    result = np.zeros(len(cases) * lanes, source.dtype)

    def body(x, y, offset, length):
        for row, (pattern, start, count) in enumerate(cases):
            mask = vector.first_lanes(length if count is None else count, lanes)
            value = vector.load(x, offset if start is None else start, lanes, mask, pattern)
            yield vector.store(y, row * lanes, value, mask)

    assert_valid_cxx(run_region(body, [source], [result], [259, 37]).source)
    for row, (pattern, start, count) in zip(result.reshape(-1, lanes), cases, strict=True):
        expected = np.zeros_like(row)
        expected[: count or 37] = source[places(pattern, start or 259, count or 37)]
        assert_same(row, expected, f"{pattern} from {start}, {count} lanes")


@types_and_lanes(WIDTHS)
def test_stores_leave_every_other_element_alone(name, lanes):
    source, flags = data(name, lanes), data("bool", lanes, 1)
    kinds = (
        (0, "all"),
        (3, "all"),
        (0, 1),
        (3, 1),
        (0, 21),
        (None, "length"),
        (0, "flags"),
        (3, "flags"),
    )
    cases, size = [], 0
    for pattern in DISTINCT:
        spread = places(pattern, 0, lanes)
        for shift, kind in kinds if pattern == Pattern() else (kinds[0], kinds[5], kinds[7]):
            cases.append((pattern, size - spread.min() // 32 * 32, shift, kind))
            size += -(-(np.ptp(spread) + 40) // 32) * 32
    expected = data(name, size, 2)
    result = expected.copy()

    def body(x, f, y, offset, length):
        masks = {"all": None, "length": vector.first_lanes(length, lanes)}
        masks |= {"flags": vector.load(f, 0, lanes)}
        for pattern, start, shift, kind in cases:
            mask = masks[kind] if kind in masks else vector.first_lanes(kind, lanes)
            at = int(start) + (offset if shift is None else shift)
            yield vector.store(y, at, vector.load(x, 0, lanes), mask, pattern)

    assert_valid_cxx(run_region(body, [source, flags], [result], [5, 37]).source)
    for pattern, start, shift, kind in cases:
        count = {"all": lanes, "flags": lanes, "length": 37}.get(kind, kind)
        active = flags if kind == "flags" else np.arange(lanes) < count
        expected[places(pattern, start + (5 if shift is None else shift), lanes)[active]] = source[
            active
        ]
    assert_same(result, expected)


@pytest.mark.parametrize("lanes", LANES)
@pytest.mark.parametrize(
    ("name", "size"), [(name, 1000) for name in WIDTHS] + [("uint8", 100_000), ("uint8", 65_537)]
)
def test_gather_and_scatter(name, size, lanes):
    """Bytes are indexed by uint16, so the large buffers need more than one base."""
    source, order = data(name, size), np.random.default_rng(3).permutation(size - 1)[:lanes]
    order[0] = size - 1
    indices, count = (order - 7).astype(np.int32), lanes - 3
    gathered, scattered = np.zeros(lanes, source.dtype), np.zeros_like(source)

    def body(x, i, y, z):
        mask, at = vector.first_lanes(count, lanes), vector.load(i, 0, lanes)
        value = vector.gather(x, 7, at, mask)
        return [vector.store(y, 0, value, mask), vector.scatter(z, 7, at, value, mask)]

    run_region(body, [source, indices], [gathered, scattered])
    assert_same(gathered[:count], source[order[:count]])
    assert_same(
        scattered, np.where(np.isin(np.arange(size), order[:count]), source, np.zeros_like(source))
    )


@pytest.mark.parametrize("lanes", LANES)
@pytest.mark.parametrize("length", [0, 1, 300, 512])
def test_a_loop_counts_its_mask_down(lanes, length):
    source, result = data("float32", 512) + 1, np.zeros(512, np.float32)

    def body(x, y, n):
        def step(j):
            mask = vector.first_lanes(n - j * lanes, lanes)
            return [vector.store(y, j * lanes, vector.load(x, j * lanes, lanes, mask), mask)]

        return [counted("j", 512 // lanes, step)]

    run_region(body, [source], [result], [length])
    assert_same(result, np.where(np.arange(512) < length, source, np.float32(0)))


def shifted_copies(count):
    def body(x, y):
        def step(j):
            loaded = [Value(vector.load(x, j * 64 + k + 1, 64)) for k in range(count)]
            return [
                vector.store(y, k * 520 + j * 64 + 3, (v * 2).expr) for k, v in enumerate(loaded)
            ]

        return [counted("j", 8, step)]

    return body


def test_unaligned_streams_prime_and_flush_once():
    source, result = data("float32", 520), np.zeros(520, np.float32)
    counts = (
        compile_region(shifted_copies(1), [source], [result]).profile(source, result).instructions
    )
    assert (counts["LoadUnAlignPre"], counts["LoadUnAlign"]) == (1, 8)
    assert (counts["StoreUnAlignPost"], counts["StoreUnAlign"]) == (1, 8)


def test_more_streams_than_unaligned_registers():
    source, result = data("float32", 520), np.zeros(6 * 520, np.float32)
    text = run_region(shifted_copies(6), [source], [result]).source
    for kind in ("UnalignRegForLoad", "UnalignRegForStore"):
        assert sum(line.count(",") + 1 for line in text.splitlines() if kind in line) == 4
    for k, row in enumerate(result.reshape(6, 520)):
        assert_same(row[3:515], 2 * source[k + 1 : k + 513])


@pytest.mark.parametrize(
    ("name", "lanes", "pattern", "offset", "expected"),
    [
        ("bfloat16", 64, Pattern(), 0, "DIST_UNPACK_B16"),
        ("int8", 64, Pattern(), 0, "DIST_UNPACK4_B8"),
        ("float32", 64, Pattern(0), 3, "DIST_BRC_B32"),
        ("float32", 64, Pattern(2), 1, "DIST_DINTLV_B32"),
        ("float32", 128, Pattern(), 0, "DIST_DINTLV_B32"),
        ("float32", 64, Pattern(0, 8, 1), 8, "DIST_E2B_B32"),
        ("float16", 128, Pattern(0, 2, 1), 0, "DIST_US_B16"),
        ("float32", 64, Pattern(1, 8, 0), 0, "DIST_BLK"),
        ("float32", 64, Pattern(1, 8, 24), 0, "DATA_BLOCK_COPY"),
    ],
)
def test_a_pattern_that_the_chip_has_takes_one_load(name, lanes, pattern, offset, expected):
    def body(x, y):
        return [vector.store(y, 0, vector.load(x, offset, lanes, pattern=pattern))]

    arrays = [data(name, 512)], [data(name, lanes)]
    text = compile_region(body, *arrays).source
    assert text.count("Reg::Load") - text.count("Reg::LoadDist") == 1
    assert expected in text
    assert "Gather" not in text
