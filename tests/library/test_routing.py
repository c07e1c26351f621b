"""The kernels that choose: DeepSeek's gate, and sampling, against numpy's distribution."""

import numpy as np
import pytest

from ascend_lang import library
from ascend_lang.emulator import Fault
from ascend_lang.testing import assert_close, random

sweep = pytest.mark.sweep
SHORT, LONG = 50, 4500  # a vocabulary that is sorted, and one that is not


@pytest.mark.parametrize(
    ("experts", "k", "groups", "top_groups", "dtype"),
    [
        (256, 8, 8, 4, "float32"),
        pytest.param(160, 6, 8, 3, "bfloat16", marks=sweep),
        pytest.param(384, 8, 1, 1, "float16", marks=sweep),
        pytest.param(6, 5, 6, 5, "float32", marks=sweep),
        pytest.param(256, 100, 128, 64, "float32", marks=sweep),
    ],
)
def test_moe_gate(experts, k, groups, top_groups, dtype):
    # Few values, so that ties are exact, and other scores differ by far more than their rounding.
    logits = (np.round(random((70, experts)) * 2) + 0.11).astype(random(1, dtype).dtype)
    bias = np.where(np.arange(experts) % 5 == 0, random(experts, seed=1) / 4, 0)
    weights, indices = library.moe_gate(experts, k, groups, top_groups, dtype)(logits, bias, 2.5)
    scores = 1 / (1 + np.exp(-logits.astype("float64")))
    biased = (scores + bias).reshape(70, groups, -1)
    group_scores = np.sort(biased)[..., -2:].sum(axis=-1)
    group_ranks = (-group_scores).argsort(kind="stable").argsort()
    allowed = np.where(group_ranks[..., None] < top_groups, biased, -np.inf).reshape(70, -1)
    order = (-allowed).argsort(kind="stable")[:, :k]
    np.testing.assert_array_equal(indices, order)
    chosen = np.take_along_axis(scores, indices, axis=1)
    assert_close(weights, 2.5 * chosen / chosen.sum(axis=1, keepdims=True))


def distribution(logits, temperature, k, p):
    order = np.argsort(-logits.astype("float64"), kind="stable")[: k or None]
    weights = np.exp((logits[order].astype("float64") - float(logits[order[0]])) / temperature)
    if p < 1:
        weights[np.cumsum(weights) - weights >= p * weights.sum()] = 0
    probabilities = np.zeros(len(logits))
    probabilities[order] = weights / weights.sum()
    return probabilities


def draw(logits, rows, temperature, k, p, seed=0):
    """Each setting is one number, or one for each row."""
    kernel = library.sample(logits.shape[-1], logits.dtype.name)
    kinds = zip((temperature, k, p), ("float32", "int32", "float32"), strict=True)
    settings = [np.full(rows, value, kind) for value, kind in kinds]
    return kernel(np.broadcast_to(logits, (rows, logits.shape[-1])).copy(), *settings, seed)


def chi_squared_excess(tokens, probabilities):
    """Pearson's statistic, in standard deviations above its mean, by Wilson and Hilferty.

    Tokens are pooled, from the likeliest on, into cells that expect at least 8 draws each.
    """
    order = np.argsort(-probabilities, kind="stable")
    expected = probabilities[order] * len(tokens)
    cells = np.minimum((np.cumsum(expected) - expected) // 8, len(tokens) // 8 - 2).astype(int)
    seen = np.bincount(cells, np.bincount(tokens, minlength=len(order))[order])
    wanted = np.bincount(cells, expected)
    seen, wanted = seen[wanted > 0], wanted[wanted > 0]
    variance = 2 / (9 * (freedom := len(wanted) - 1))
    return (np.cbrt(((seen - wanted) ** 2 / wanted).sum() / freedom) - 1 + variance) / variance**0.5


@pytest.mark.parametrize(
    ("vocabulary", "rows", "dtype", "temperature", "k", "p"),
    [
        (SHORT, 2048, "float32", 1.5, 0, 1),
        (SHORT, 2048, "float32", 2, 20, 0.8),
        pytest.param(LONG, 256, "float32", 1, 0, 1, marks=sweep),
        pytest.param(LONG, 256, "float32", 2, 9, 0.9, marks=sweep),
        pytest.param(LONG, 256, "float32", 1.5, 0, 0.3, marks=sweep),
        pytest.param(LONG, 256, "bfloat16", 3, 300, 0.7, marks=sweep),
    ],
)
def test_tokens_follow_the_distribution(vocabulary, rows, dtype, temperature, k, p):
    logits = np.random.default_rng(1).normal(0, 3, vocabulary).astype(random(1, dtype).dtype)
    tokens = draw(logits, rows, temperature, k, p)
    probabilities = distribution(logits, temperature, k, p)
    assert probabilities[tokens].all()
    assert chi_squared_excess(tokens, probabilities) < 3.1  # one in a thousand
    assert chi_squared_excess(tokens, distribution(logits, temperature / 2, k, p) + 1e-9) > 3.1


@pytest.mark.parametrize("vocabulary", [SHORT, pytest.param(LONG, marks=sweep)])
def test_each_row_has_its_own_settings_and_ties_go_to_the_lower_token(vocabulary):
    logits = np.full(vocabulary, -np.inf, "float32")
    tied = np.linspace(1, vocabulary - 1, 40).astype(int)
    logits[tied] = np.where(tied % 2, 0.0, -0.0)
    # A temperature, k and p, and how many of the tied tokens they leave.
    cases = [(0, 0, 1, 1), (1, 1, 1, 1), (1, 0, 0, 1), (1e-40, 3, 1, 3), (3e38, 0, 0.06, 3)]
    cases += [(1, 4, 0.4, 2), (1, 45, 0.01, 1), (1, 2**31 - 1, 0.04, 2)]
    temperature, k, p, _ = np.repeat(cases, 16, axis=0).T
    tokens = draw(logits, len(k), temperature, k, p).reshape(len(cases), -1)
    assert [set(each) for each in tokens] == [set(tied[:left]) for *_, left in cases]


def test_the_seed_decides_the_tokens():
    first, again, other = (draw(random(SHORT), 40, 1, 0, 1, seed) for seed in (7, 7, 7 + 2**40))
    assert (first == again).all() and (first != other).sum() > 20


@pytest.mark.parametrize("vocabulary", [SHORT, pytest.param(LONG, marks=sweep)])
@pytest.mark.parametrize(
    ("logit", "settings", "words"),
    [
        (0, (-1, 0, 1), "temperature"),
        (0, (np.nan, 0, 1), "temperature"),
        (0, (1, -1, 1), "top-k"),
        (0, (1, 0, 1.5), "top-p"),
        (0, (1, 0, np.nan), "top-p"),
        (np.nan, (1, 0, 1), "NaN"),
        (np.inf, (1, 5, 1), "inf"),
        (-np.inf, (1, 0, 1), "nothing but"),
    ],
)
def test_bad_settings_and_logits_fail_an_assertion(vocabulary, logit, settings, words):
    logits = np.full(vocabulary, -np.inf, "float32")
    logits[-1] = logit
    with pytest.raises(Fault, match=words):
        draw(logits, 1, *settings)
