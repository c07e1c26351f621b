"""Dropout and AdamW against numpy."""

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang import library
from ascend_lang.emulator import Fault

TYPES = ["bfloat16", *(pytest.param(t, marks=pytest.mark.sweep) for t in ("float32", "float16"))]


@pytest.mark.parametrize("dtype", TYPES)
def test_dropout(dtype):
    kernel, x = library.dropout(1001, dtype), al.testing.random((37, 1001), dtype, low=1, high=2)
    n = np.arange(x.size).reshape(x.shape)
    words = np.choose(n // 128 % 4, al.testing.randint4x(-7, n // 512 * 128 + n % 128))
    y = kernel(x, 0.25, -7)
    al.testing.assert_close(y, np.where(words >= 2**30, x.astype(float) / 0.75, 0))
    assert abs((y == 0).mean() - 0.25) < 0.01
    assert (kernel(x, 0, 1) == x).all()
    assert not kernel(x, 1, 1).any()
    assert kernel(x[:0], 0.5, 1).shape == (0, 1001)
    for p in (-0.1, 1.5, np.nan):
        with pytest.raises(Fault, match="p must be from 0 to 1"):
            kernel(x, p, 1)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("step", "beta1"), [(1, 0.9), (2, 0.0), (50_000, 0.9)])
def test_adamw(dtype, step, beta1):
    p, g = al.testing.random((2, 5003), dtype)
    m, v = al.testing.random((2, 5003), low=0, high=0.1)
    lr, beta1, beta2, decay = map(float, np.float32([0.01, beta1, 0.999, 0.1]))
    mean = beta1 * m.astype(float) + (1 - beta1) * g.astype(float)
    square = beta2 * v.astype(float) + (1 - beta2) * g.astype(float) ** 2
    change = mean / (1 - beta1**step) / (np.sqrt(square / (1 - beta2**step)) + 1e-8)
    expected = p.astype(float) * (1 - lr * decay) - lr * change
    library.adamw(dtype)(p, g, m, v, step, lr, beta1, weight_decay=decay)
    for got, wanted in ((p, expected), (m, mean), (v, square)):
        al.testing.assert_close(got, wanted)


@pytest.mark.parametrize("setting", [{"step": 0}, {"beta2": 1}, {"lr": -1}, {"eps": np.nan}])
def test_adamw_changes_nothing_if_a_setting_is_bad(setting):
    tensors = np.ones((4, 10), "float32")
    with pytest.raises(Fault, match=r"step counts|beta must|negative"):
        library.adamw()(*tensors, **{"step": 1, **setting})
    assert (tensors == 1).all()
