"""Each ready kernel against float64, at the sizes of real models."""

import math

import numpy as np
import pytest
from ml_dtypes import bfloat16, finfo, float8_e4m3fn

import ascend_lang as al
from ascend_lang import emulator, library

EPS = 1e-5


def sizes(quick, *others):
    """The first runs with every test; the rest are a sweep."""
    return [quick, *(pytest.param(size, marks=pytest.mark.sweep) for size in others)]


HIDDEN = sizes(4304, 7168, 4096, 1152, 1, 77)
FEED_FORWARD = sizes(14336, 2048, 4304, 1152, 1, 20001)
TYPES = sizes("bfloat16", "float32", "float16")


@pytest.fixture(autouse=True)
def never_falls_back(monkeypatch):
    run = emulator.Program._run

    def checked(*args, **options):
        launch = run(*args, **options)
        assert not launch.fallbacks
        return launch

    monkeypatch.setattr(emulator.Program, "_run", checked)


def normal(shape, dtype, seed=0, scale=1.0):
    values = np.random.default_rng(seed).standard_normal(shape) * scale
    return values.astype(bfloat16 if dtype == "bfloat16" else dtype)


def wide(x):
    return x.astype("float64")


def assert_rounds_to(got, exact, floor=1.0):
    """Within half a unit of the result's type, plus float32's error on a value of about `floor`."""
    half_ulp = float(finfo(got.dtype).eps) / 2
    smallest = float(finfo(got.dtype).smallest_subnormal)
    np.testing.assert_allclose(wide(got), exact, rtol=half_ulp + 4e-6, atol=4e-6 * floor + smallest)


def exact_softmax(x):
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def exact_rms_norm(x, w):
    return x / np.sqrt((x * x).mean(axis=1, keepdims=True) + EPS) * w


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", [50257, 129280, *HIDDEN, *sizes(8, 20001, 151936, 14336, 128)])
def test_softmax(cols, dtype):
    x = normal((3, cols), dtype, scale=3)
    x[1, : cols * 3 // 4] = -np.inf
    assert_rounds_to(library.softmax(cols, dtype)(x), exact_softmax(wide(x)), floor=0)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", [40001, *HIDDEN, *sizes(16384, 129280)])
def test_masked_softmax(cols, dtype):
    x, keep = normal((5, cols), dtype, scale=3), normal((5, cols), "float32", 1) > 0
    keep[:, 0], keep[2] = True, False
    x[~keep] = np.nan
    exact, rows = np.zeros(x.shape), keep.any(axis=1)
    exact[rows] = exact_softmax(np.where(keep, wide(x), -np.inf)[rows])
    assert_rounds_to(library.masked_softmax(cols, dtype)(x, keep), exact, floor=0)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("vocabulary", [10, *sizes(151936, 129280, 50257, 1000, 32000)])
def test_cross_entropy(vocabulary, dtype):
    logits = normal((4, vocabulary), dtype, scale=4)
    labels = np.array([0, vocabulary - 1, -100, 7], "int32")
    kernel = library.cross_entropy(vocabulary, dtype)
    exact = -np.log(exact_softmax(wide(logits))[range(4), labels.clip(0)]) * (labels >= 0)
    assert_rounds_to(kernel(logits, labels), exact)
    with pytest.raises(emulator.Fault, match="past the end of the vocabulary"):
        kernel(logits, labels + 1)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", [*HIDDEN, 24001])
def test_rms_norm(cols, dtype):
    x, w = normal((5, cols), dtype), normal(cols, dtype, 1)
    assert_rounds_to(library.rms_norm(cols, dtype)(x, w, EPS), exact_rms_norm(wide(x), wide(w)))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", [*HIDDEN, 16001])
def test_residual_rms_norm(cols, dtype):
    (x, residual), w = normal((2, 5, cols), dtype), normal(cols, dtype, 1)
    y, added = library.residual_rms_norm(cols, dtype)(x, residual, w, EPS)
    assert_rounds_to(added, wide(x) + wide(residual))
    assert_rounds_to(y, exact_rms_norm(wide(added), wide(w)))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", sizes(1152, 7168, 4096, 4304, 77, 15001))
def test_rms_norm_backward(cols, dtype):
    (dy, x), w = normal((2, 11, cols), dtype), normal(cols, dtype, 1)
    dx, dw = library.rms_norm_backward(cols, dtype)(dy, x, w, EPS)
    dy, x, w = wide(dy), wide(x), wide(w)
    scale = 1 / np.sqrt((x * x).mean(axis=1, keepdims=True) + EPS)
    exact_dx = scale * dy * w - x * scale**3 * (dy * w * x).mean(axis=1, keepdims=True)
    assert_rounds_to(dx, exact_dx)
    assert_rounds_to(dw, (dy * x * scale).sum(axis=0))
    # The formula above, against a difference quotient.
    step = normal(x.shape, "float64", 2, scale=1e-6)
    change = (exact_rms_norm(x + step, w) - exact_rms_norm(x - step, w)) / 2
    assert (change * dy).sum() == pytest.approx((exact_dx * step).sum(), rel=1e-5)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", [*HIDDEN, 20001])
def test_layer_norm(cols, dtype):
    x, (w, b) = normal((5, cols), dtype), normal((2, cols), dtype, 1)
    x[0] += 30
    centred = wide(x) - wide(x).mean(axis=1, keepdims=True)
    exact = exact_rms_norm(centred, wide(w)) + wide(b)
    assert_rounds_to(library.layer_norm(cols, dtype)(x, w, b, EPS), exact, floor=8)


def assert_quantised(x, q, scale):
    groups = wide(x).reshape(scale.size, -1)
    assert_rounds_to(scale.ravel(), np.abs(groups).max(axis=1).clip(1e-4) / 448, floor=0)
    assert q.dtype == float8_e4m3fn and q.shape == x.shape
    assert_rounds_to(q.reshape(groups.shape), groups / wide(scale).reshape(-1, 1), floor=0)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", HIDDEN)
def test_quantize_per_token(cols, dtype):
    x = normal((5, cols), dtype)
    x[3] = 0
    q, scale = library.quantize_per_token(cols, dtype)(x)
    assert scale.shape == (5,)
    assert_quantised(x, q, scale)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", sizes((7168, 128), (4096, 32), (1152, 128), (4304, 16), (21, 7)))
def test_quantize_per_group(shape, dtype):
    cols, group = shape
    x = normal((5, cols), dtype)
    q, scale = library.quantize_per_group(cols, group, dtype)(x)
    assert scale.shape == (5, cols // group)
    assert_quantised(x, q, scale)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", FEED_FORWARD)
def test_swiglu(cols, dtype):
    x = normal((5, 2 * cols), dtype, scale=3)
    gate, up = wide(x[:, :cols]), wide(x[:, cols:])
    assert_rounds_to(library.swiglu(cols, dtype)(x), gate / (1 + np.exp(-gate)) * up, floor=0)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", FEED_FORWARD)
def test_swiglu_backward(cols, dtype):
    x, dy = normal((5, 2 * cols), dtype, scale=3), normal((5, cols), dtype, seed=1)
    x[0, 0], x[1, 0] = -200, 200  # exp(-gate) overflows, and underflows
    gate, up = wide(x[:, :cols]), wide(x[:, cols:])
    sigmoid = 1 / (1 + np.exp(-gate))
    slopes = np.hstack([up * sigmoid * (1 + gate * (1 - sigmoid)), gate * sigmoid])
    assert_rounds_to(library.swiglu_backward(cols, dtype)(dy, x), np.tile(wide(dy), 2) * slopes)


@pytest.mark.parametrize("approximate", ["none", "tanh"])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("cols", FEED_FORWARD)
def test_gelu(cols, dtype, approximate):
    x = normal((3, cols), dtype, scale=3)
    if approximate == "tanh":
        step = np.tanh(math.sqrt(2 / math.pi) * (wide(x) + 0.044715 * wide(x) ** 3))
    else:
        step = np.vectorize(math.erf)(wide(x) / math.sqrt(2))
    assert_rounds_to(library.gelu(cols, dtype, approximate)(x), wide(x) * (1 + step) / 2)


@pytest.mark.parametrize("interleaved", [True, False])
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", sizes((5, 96), (128, 64), (32, 128), (1, 64), (3, 2), (250, 128)))
def test_rope(shape, dtype, interleaved):
    heads, dim = shape
    x, angles = normal((7, heads, dim), dtype), normal((7, dim // 2), "float32", 1, scale=3)
    cos, sin = np.cos(angles), np.sin(angles)
    y = library.rope(heads, dim, dtype, interleaved)(x, cos, sin)
    real, imaginary = np.s_[::2, 1::2] if interleaved else np.s_[: dim // 2, dim // 2 :]
    turned = (wide(x[..., real]) + 1j * wide(x[..., imaginary])) * (cos + 1j * sin)[:, None]
    assert_rounds_to(y[..., real], turned.real)
    assert_rounds_to(y[..., imaginary], turned.imag)


@pytest.mark.parametrize("dtype", sizes("float32", "bfloat16", "float16"))
@pytest.mark.parametrize("shape", [(8, 2), *sizes((256, 8), (128, 8), (5, 5), (300, 1))])
def test_top_k(shape, dtype):
    experts, k = shape
    scores = np.round(normal((21, experts), "float32") * 4).astype(normal(1, dtype).dtype)
    scores[2, 1:] = -np.inf
    values, indices = library.top_k(experts, k, dtype)(scores)
    order = np.argsort(-wide(scores), axis=1, kind="stable")[:, :k]
    np.testing.assert_array_equal(indices, order)
    np.testing.assert_array_equal(wide(values), np.take_along_axis(wide(scores), order, axis=1))


def test_one_build_takes_any_number_of_tokens():
    kernel, w = library.rms_norm(4304, "bfloat16"), normal(4304, "bfloat16", 1)
    for tokens in (0, 1, 261):
        x = normal((tokens, 4304), "bfloat16")
        assert_rounds_to(kernel(x, w, EPS), exact_rms_norm(wide(x), wide(w)))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: library.softmax(0), "cols must be a positive integer"),
        (lambda: library.rms_norm(64, "int32"), "dtype must be one of"),
        (lambda: library.quantize_per_group(100, 32), "group must divide cols"),
        (lambda: library.gelu(64, approximate="fast"), "'none' or 'tanh'"),
        (lambda: library.rope(4, 63), "dim must be even"),
        (lambda: library.top_k(4, 5), "k must be at most"),
        (lambda: library.moe_gate(10, 2, 4, 1), "groups must divide experts"),
        (lambda: library.moe_gate(16, 5, 4, 1), "at most the 4 experts"),
        (lambda: library.sample(0), "vocabulary must be a positive integer"),
    ],
)
def test_sizes_that_make_no_sense_are_refused(build, words):
    with pytest.raises(ValueError, match=words):
        build()


def test_a_row_that_the_ub_cannot_hold_is_refused():
    with pytest.raises(al.KernelError) as caught:
        library.layer_norm(100_000)
    assert caught.value.code == "ub-overflow"


ROWS, WEIGHTS = np.zeros((0, 64), bfloat16), np.ones(64, bfloat16)
ANGLES = np.zeros((0, 32), "float32")


@pytest.mark.parametrize(
    ("name", "settings", "args", "shapes"),
    [
        ("softmax", [64], [ROWS], [(0, 64)]),
        ("softmax", [99_999], [np.zeros((0, 99_999), bfloat16)], [(0, 99_999)]),
        ("masked_softmax", [64], [ROWS, ROWS > 0], [(0, 64)]),
        ("cross_entropy", [64], [ROWS, np.zeros(0, "int32")], [(0,)]),
        ("residual_rms_norm", [64], [ROWS, ROWS, WEIGHTS, EPS], [(0, 64), (0, 64)]),
        ("rms_norm_backward", [64], [ROWS, ROWS, WEIGHTS, EPS], [(0, 64), (64,)]),
        ("layer_norm", [64], [ROWS, WEIGHTS, WEIGHTS, EPS], [(0, 64)]),
        ("quantize_per_token", [64], [ROWS], [(0, 64), (0,)]),
        ("quantize_per_group", [64, 32], [ROWS], [(0, 64), (0, 2)]),
        ("swiglu", [32], [ROWS], [(0, 32)]),
        ("swiglu_backward", [32], [ROWS[:, :32], ROWS], [(0, 64)]),
        ("gelu", [64], [ROWS], [(0, 64)]),
        ("rope", [1, 64], [ROWS[:, None], ANGLES, ANGLES], [(0, 1, 64)]),
        ("top_k", [64, 2], [ROWS], [(0, 2), (0, 2)]),
        ("moe_gate", [64, 2, 4, 2], [ROWS, np.ones(64, "f4")], [(0, 2), (0, 2)]),
        ("sample", [64], [ROWS, *(np.zeros(0, kind) for kind in ("f4", "i4", "f4")), 0], [(0,)]),
    ],
)
def test_no_tokens(name, settings, args, shapes):
    results = getattr(library, name)(*settings, dtype="bfloat16")(*args)
    results = results if len(shapes) > 1 else [results]
    assert [result.shape for result in results] == shapes
    assert not any(result.any() for result in results)
