import ml_dtypes
import numpy as np
import pytest

from ascend_lang.hardware.dtypes import ELEMENT_TYPES
from ascend_lang.testing import assert_close, random

FLOATS = [name for name, element in ELEMENT_TYPES.items() if element.is_float]


@pytest.mark.parametrize("dtype", ELEMENT_TYPES)
def test_random_inputs_of_every_type(dtype):
    a, b, c = (random((4, 64), dtype, seed=seed) for seed in (1, 1, 2))
    assert a.shape == (4, 64) and a.dtype.name == dtype and len(np.unique(a)) > 1
    assert a.tobytes() == b.tobytes() != c.tobytes()
    whole = random(500, dtype, whole=True).astype("float64")
    assert (whole == whole.round()).all() and np.abs(whole).max() == (1 if dtype == "bool" else 8)


def test_random_ranges():
    assert set(random(99, np.int8, low=-1, high=1)) == {-1, 0, 1}
    assert 2 <= random(99, ml_dtypes.bfloat16, low=2, high=3).min() < 2.2
    with pytest.raises(ValueError, match="not a range within uint8"):
        random(1, "uint8", low=-1, high=1)
    with pytest.raises(ValueError, match="got 'float64'"):
        random(1, np.float64)


@pytest.mark.parametrize("dtype", FLOATS)
def test_ulps_are_of_the_results_type(dtype):
    expected = np.array([1, -2, 0], ELEMENT_TYPES[dtype].numpy)
    actual = (expected.view(f"u{expected.itemsize}") + 3).view(expected.dtype)
    assert_close(actual, expected.astype("float64"), ulps=3)
    with pytest.raises(AssertionError, match=r"3 of 3 .*\(ulps=2\)[\s\S]*\(3 ulp off\)"):
        assert_close(actual, expected, ulps=2)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_default_allows_rounding_and_no_more(rng, dtype):
    exact = rng.uniform(1, 2, 100)
    assert_close(exact.astype(ELEMENT_TYPES[dtype].numpy), exact)
    with pytest.raises(AssertionError):
        assert_close((exact * 2).astype(ELEMENT_TYPES[dtype].numpy), exact)


def test_special_values():
    assert_close(np.float16([np.nan, np.inf, np.inf, -0.0]), [np.nan, np.inf, 1e6, 0])
    for actual, expected in [(np.nan, 1), (1, np.nan), (np.inf, 1), (1, np.inf), (np.inf, -np.inf)]:
        with pytest.raises(AssertionError):
            assert_close(np.float32([actual]), [expected], rtol=0.5, atol=1e9)


def test_integers_are_exact():
    with pytest.raises(AssertionError, match=r"\(1 off\)"):
        assert_close(np.array([2**62]), np.array([2**62 + 1]))
    assert_close(np.uint8([0, 255]), [1, 254], atol=1)


def test_the_report_shows_where():
    actual = np.zeros((5, 70), "float32")
    actual[[1, 4], 64:] = 1
    actual[4, 66] = 9
    with pytest.raises(AssertionError) as caught:
        assert_close(actual, 0)
    report = str(caught.value)
    assert "12 of 350 float32" in report and "worst [4, 66]: got 9.0" in report
    assert "axis 0 (5 long): at 1, 4" in report and "axis 1 (70 long): at 64-69" in report
    with pytest.raises(AssertionError, match=r"shape \(5, 70\), expected \(70,\)"):
        assert_close(actual, np.zeros(70))
