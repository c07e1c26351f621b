"""The kernels around a paged cache, against float64."""

import numpy as np
import pytest

from ascend_lang import emulator, library
from tests.library.test_kernels import assert_rounds_to, normal, wide


def quick_first(names, quick, *others):
    """The cases of a test. All but the first are a sweep."""
    swept = [pytest.param(*case, marks=pytest.mark.sweep) for case in others]
    return pytest.mark.parametrize(names, [quick, *swept])


def assert_fails(words, kernel, *arguments):
    with pytest.raises(emulator.Fault, match=words):
        kernel(*arguments)


@quick_first(
    ("heads", "dim", "page", "dtype", "slot_dtype"),
    (1, 128, 16, "bfloat16", "int32"),
    (3, 5, 7, "float16", "int64"),
    (8, 576, 1, "float32", "int32"),
)
def test_write_cache(heads, dim, page, dtype, slot_dtype):
    kernel = library.write_cache(heads, dim, page, dtype, slot_dtype)
    new, caches = normal((2, 37, heads, dim), dtype), normal((2, 40, page, heads, dim), dtype, 1)
    slots = np.random.default_rng(0).permutation(40 * page)[:37].astype(slot_dtype)
    slots[[0, 5, 36]] = -1
    expected = caches.copy()
    expected.reshape(2, -1, heads, dim)[:, slots[slots >= 0]] = new[:, slots >= 0]
    kernel(*new, *caches, slots)
    kernel(*new[:, :0], *caches, slots[:0])
    assert caches.tobytes() == expected.tobytes()
    for slot, words in [(40 * page, "past the end of the cache"), (slots[2], "race")]:
        slots[1] = slot
        assert_fails(words, kernel, *new, *caches, slots)
    assert caches.tobytes() == expected.tobytes()


def paged(lengths, heads, kv_heads, dim, page, dtype):
    """Arguments in which all that lies past a sequence's end is NaN, or the page -1."""
    counts = [-(-length // page) for length in lengths]
    free = iter(np.random.default_rng(0).permutation(sum(counts) + 1))
    caches = np.full((2, sum(counts) + 1, page, kv_heads, dim), np.nan, normal(1, dtype).dtype)
    table, sequences = np.full((len(lengths), max(counts) + 1), -1, "int32"), []
    for b, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        table[b, :count] = [next(free) for _ in range(count)]
        sequences.append(normal((2, length, kv_heads, dim), dtype, seed=b))
        caches[:, table[b, np.arange(length) // page], np.arange(length) % page] = sequences[-1]
    q = normal((len(lengths), heads, dim), dtype, seed=99)
    return [q, *caches, table, np.int32(lengths)], sequences


def attention(q, k, v, scale):
    k, v = (wide(each).repeat(len(q) // k.shape[1], axis=1) for each in (k, v))
    scores = np.einsum("hd,thd->ht", wide(q), k) * scale
    lse = np.logaddexp.reduce(scores, axis=1)
    return np.einsum("ht,thd->hd", np.exp(scores - lse[:, None]), v), lse


@quick_first(
    "heads, kv_heads, dim, page, dtype",
    (8, 2, 128, 16, "bfloat16"),
    (7, 1, 80, 48, "float16"),
    (2, 2, 5, 1, "float32"),
    (4, 2, 576, 131, "bfloat16"),
    (32, 2, 256, 128, "float32"),
)
def test_paged_decode(heads, kv_heads, dim, page, dtype):
    sizes = heads, kv_heads, dim, page, dtype
    arguments, sequences = paged([1, 0, 133, 48], *sizes)
    out, lse = library.paged_decode(*sizes)(*arguments)
    for b, (k, v) in enumerate(sequences):
        exact_out, exact_lse = attention(arguments[0][b], k, v, dim**-0.5)
        assert_rounds_to(out[b], exact_out)
        assert_rounds_to(lse[b], exact_lse)


def test_paged_decode_checks_its_table_and_lengths():
    kernel = library.paged_decode(8, 2, 128, 16, "bfloat16")
    (*tensors, table, _), _ = paged([20], 8, 2, 128, 16, "bfloat16")
    for length, words in [(-1, "negative"), (49, "more pages"), (33, "outside the cache")]:
        assert_fails(words, kernel, *tensors, table, np.int32([length]))
    assert_fails("outside the cache", kernel, *tensors, table + 3, np.int32([20]))
    with pytest.raises(TypeError, match="int32"):
        kernel(*tensors, table.astype("int64"), np.int32([20]))
    with pytest.raises(ValueError, match="multiple of kv_heads"):
        library.paged_decode(8, 3, 128, 16)


@quick_first(("dim", "dtype"), (128, "bfloat16"), (5, "float32"), (200, "float16"))
def test_merged_states_are_attention_over_all_the_keys(dim, dtype):
    q, (k, v) = normal((3, dim), dtype), normal((2, 9, 1, dim), dtype, seed=1)
    cuts = [(0, 4, 9), (0, 0, 9), (0, 9, 9), (0, 0, 0), (0, 1, 2)]

    def states(first, last):
        found = [attention(q, k[c[first] : c[last]], v[c[first] : c[last]], 9) for c in cuts]
        out, lse = map(np.array, zip(*found, strict=True))
        return out, lse

    (a, lse_a), (b, lse_b), (out, lse) = states(0, 1), states(1, 2), states(0, 2)
    a[1], b[2], lse_b[2] = np.nan, np.inf, np.inf  # as other kernels leave an empty state
    merged = library.merge_states(3, dim, dtype)(
        a.astype(q.dtype), np.float32(lse_a), b.astype(q.dtype), np.float32(lse_b)
    )
    np.testing.assert_allclose(wide(merged[0]), out, atol=1e-4 if dtype == "float32" else 0.02)
    assert_rounds_to(merged[1], lse)
