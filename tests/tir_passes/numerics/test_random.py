"""Random numbers: Philox's published answers, and the same bits on every unit."""

import math

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import philox
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import UNITS, elementwise, func, kernel, same
from tests.tir_passes.numerics.running import computed

ONES = 0xFFFFFFFF
# From `kat_vectors` of the Random123 library: counter, key and result.
PUBLISHED = [
    ((0, 0, 0, 0), (0, 0), (0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8)),
    ((ONES,) * 4, (ONES,) * 2, (0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD)),
    (
        (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344),
        (0xA4093822, 0x299F31D0),
        (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1),
    ),
]


def block(counter, seed):
    """The four words for a counter of 128 bits, in Python's integers."""
    words = [counter >> 32 * n & ONES for n in range(4)]
    key = seed & ONES, seed >> 32 & ONES
    found = philox.rounds(words, key, lambda x, m: divmod((x & ONES) * m, 2**32)[::-1])
    return tuple(word & ONES for word in found)


@pytest.mark.parametrize(("counter", "key", "words"), PUBLISHED)
def test_published_answers(counter, key, words):
    assert block(sum(c << 32 * n for n, c in enumerate(counter)), key[0] | key[1] << 32) == words


@pytest.mark.parametrize(("seed", "offset"), [(0, 0), (7, 2**40 + 3), (2**64 - 1, -2), (-5, 2**63)])
def test_the_twin_counts_with_the_offset_and_is_keyed_by_the_seed(seed, offset):
    assert al.testing.randint4x(seed, offset) == block(offset % 2**64, seed)


@pytest.mark.parametrize("dtype", ["int64", "int16"])
@pytest.mark.parametrize("unit", UNITS)
def test_every_unit_gives_the_bits_of_the_twins(unit, dtype):
    a, b = al.testing.random((2, 256), dtype)
    expected = {
        "T.randint(a, b)": al.testing.randint(a, b),
        "T.randint4x(a, 3)[3]": al.testing.randint4x(a, 3)[3],
        "T.rand(2**63 + 1, b)": al.testing.rand(2**63 + 1, b),
        "T.randn(a, b) + 1": al.testing.randn(a, b) + 1,
    }
    types = {text: value.dtype.name for text, value in expected.items()}
    compiled, results = computed(unit, types, a, b)
    for text, result in results.items():
        np.testing.assert_array_equal(result, expected[text], text)
    if dtype == "int64":
        assert_valid_cxx(compiled.source)


@pytest.mark.parametrize("unit", UNITS)
def test_a_loop_counter_as_the_offset(unit):
    x = np.ones(100, "float16")
    got = elementwise(unit, "x[j] if T.rand(5, j - 9) < 0.5 else 0", x, "float16")
    same(got, al.testing.rand(5, np.arange(100) - 9) < 0.5)


def test_distributions():
    offsets = np.arange(200_000)
    uniform, normal = al.testing.rand(1, offsets), al.testing.randn(1, offsets)
    assert 0 <= uniform.min() <= uniform.max() < 1
    first, second = al.testing.randint4x(1, offsets)[:2]
    radius = np.sqrt(-2 * np.log(((first >> 1) | 1).astype("float32").astype(float) / 2**31))
    al.testing.assert_close(normal, radius * np.sin(second.view("int32") / 2**32 * np.pi), ulps=6)
    for quantiles in (uniform, (1 + np.vectorize(math.erf)(normal / math.sqrt(2))) / 2):
        counts, _ = np.histogram(quantiles, 100, (0, 1))
        assert ((counts - 2000) ** 2 / 2000).sum() < 149  # chi-squared, at p = 0.001


def stream(seed, seq, off, count):
    blocks = [block((seq << 64) + (off + 3) // 4 + n, seed) for n in range(-(-count // 4))]
    return np.array(blocks, "uint32").ravel()[:count]


def drawing(statements, dtype, blocks=1):
    body = f"with T.SimtVF(32):\n    t = T.get_thread_binding()\n    {statements}"
    return kernel(f"Y: T.Tensor(({blocks}, 32, 7), '{dtype}')", body, 0, blocks)


def test_each_thread_has_its_own_stream():
    draw = drawing(
        "T.rng_init(9)\n    for i in range(7): Y[core, t, i] = T.rng_rand()", "uint32", 2
    )
    assert_valid_cxx(draw.source)
    same(draw().reshape(64, 7), [stream(9, seq, 0, 7) for seq in range(64)])


def test_a_stream_reaches_a_published_answer():
    (c0, c1, c2, c3), (k0, k1), words = PUBLISHED[0]
    start = f"T.rng_init({k0 | k1 << 32}, {c2 | c3 << 32}, {4 * (c0 | c1 << 32)})"
    draw = drawing(f"{start}\n    for i in range(7): Y[0, t, i] = T.rng_rand()", "uint32")
    same(draw()[0, :, :4], words)


def test_normal_and_uniform_draws_share_a_stream():
    kinds = ["normal", "uniform", "normal", "normal", "normal", "uniform", "uniform"]
    stores = f"for i, kind in enumerate({kinds}): Y[0, t, i] = T.rng_rand_float(dist=kind)"
    got = drawing(f"T.rng_init(-3, t, 13)\n    {stores}", "float32")()[0]
    u = np.array([stream(-3, t, 13, 7) for t in range(32)], "float32").T * 2.0**-32 + 2.0**-33
    (r0, r1), (a0, a1) = np.sqrt(-2 * np.log(u[[0, 3]])), u[[1, 4]] * np.float32(2 * np.pi)
    expected = r0 * np.sin(a0), u[2], r0 * np.cos(a0), r1 * np.sin(a1), r1 * np.cos(a1), u[5], u[6]
    al.testing.assert_close(got.T, np.array(expected))


def test_a_parallel_loop_draws_from_the_streams_of_its_threads():
    loop = "for k in T.Parallel(7 * 32): Y[0, k // 7, k % 7] = T.rng_rand()"
    got = drawing(f"T.rng_init(4)\n    {loop}", "uint32")()
    same(np.sort(got.ravel()), np.sort([stream(4, t, 0, 7) for t in range(32)], axis=None))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("Y[0] = T.rand(0.5, 1)", "`seed` must be an integer"),
        ("Y[0] = T.randn(1, Y[1])", "`offset` must be an integer"),
        ("Y[0] = T.randint(2**64, 1)", "up to 64 bits"),
        ("T.rng_init(1)", "must be inside `with T.SimtVF"),
        ("with T.SimtVF(): T.rng_init(1)\nwith T.SimtVF(): Y[0] = T.rng_rand()", "preceding"),
        ("with T.SimtVF(): T.rng_init(1); Y[0] = T.rng_rand_float(64)", "32 bits"),
        ("with T.SimtVF(): T.rng_init(1); Y[0] = T.rng_rand_float(dist='x')", "'uniform' or"),
        ("with T.SimtVF(): T.rng_init(1); Y[0] = T.rng_rand() if Y[1] else 0", "`if` statement"),
    ],
)
def test_refusals(body, message):
    with pytest.raises(al.KernelError, match=message):
        func("Y: T.Tensor(4)", body)
