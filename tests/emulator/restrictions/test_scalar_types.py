"""The casts and the types that scalar code cannot use."""

import numpy as np
import pytest

from tests.emulator.restrictions.reports import reports, verdict
from tests.emulator.running import kernel, line_of, run

pytestmark = pytest.mark.filterwarnings("error")

ERROR, WARNING = "error[scalar-cast]", "warning[scalar-cast]"
PARAMETERS = "__gm__ float* Y, float f, uint32_t u"
HELPERS = """template <typename T> __aicore__ inline T to(float v) { return static_cast<T>(v); }
__aicore__ inline bfloat16_t narrowed(const float& v) { return to<bfloat16_t>(v); }"""
BF16, FP8 = "((__gm__ bfloat16_t*)Y)", "((__gm__ fp8_e4m3fn_t*)Y)"


def scalar(body):
    return kernel(PARAMETERS, body, HELPERS)


def arguments():
    return np.float32([1.5, 0]), 2.5, 4_000_000_000


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("Y[1] = u;", WARNING),
        ("Y[1] = f * (uint16_t)u;", WARNING),
        ("u = f;", WARNING),
        ("u = to<uint8_t>(f);", WARNING),
        (f"Y[1] = {BF16}[1];", ERROR),
        (f"{BF16}[2] = f;", ERROR),
        (f"{BF16}[2] = narrowed(1.0f); {BF16}[3] = narrowed(f);", ERROR),
        (f"float v = 1; v += f; {BF16}[2] = narrowed(v);", ERROR),
        (f"Y[1] = (float){FP8}[1];", ERROR),
        ("Y[1] = f * 0.1;", ERROR),
        ("double sum = f; Y[1] = sum;", ERROR),
        ("Y[1] = f * (float)0.1 + (float)(1.0 / 3) + (float)7u + (int32_t)f + (int64_t)u;", ""),
        ("const double third = 1.0 / 3; Y[1] = f * (float)third;", ""),
        ("half h = f; Y[1] = h * h + h;", ""),
        (f"{BF16}[2] = {BF16}[1]; {BF16}[3] = 1.5f;", ""),
        (f"float v = 2; {BF16}[2] = narrowed(v * 3); {BF16}[3] = to<bfloat16_t>(1);", ""),
        ('printf("%f %u", f, u);', ""),
        ("ASCEND_LANG_FOR_CHECKS(Y[1] = u);", ""),
    ],
)
def test_casts_in_scalar_code(body, expected):
    assert verdict(scalar(body), *arguments()) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [("Y[1] = u; Y[0] = (float)(bfloat16_t)f;", ""), ("Y[1] = f * 0.1;", ERROR)],
)
def test_threads_lack_only_double(body, expected):
    function = f"__simt_vf__ inline void g({PARAMETERS}) {{ {body} }}"
    text = kernel(PARAMETERS, "asc_vf_call<g>(dim3(1), Y, f, u);", function)
    assert verdict(text, *arguments()) == expected


def test_a_cast_in_a_helper_names_the_call():
    text = scalar(f"// cast.py:3 | Y[2] = f\n{BF16}[2] = narrowed(f);")
    (error,) = reports(text, *arguments())
    assert error.line == line_of(text, "static_cast<T>")
    assert error.python_line == "cast.py:3 | Y[2] = f"
    assert "narrowed(f);" in str(error)


@pytest.mark.parametrize(
    ("broken", "advice", "mended"),
    [
        ("Y[1] = (float)u;", "(float)(int64_t)", "Y[1] = (float)(int64_t)u;"),
        (f"Y[1] = {BF16}[1];", "ToFloat", f"Y[1] = ToFloat({BF16}[1]);"),
        (f"Y[1] = (float){FP8}[3];", "ToFloat", f"Y[1] = ToFloat({FP8}[3]);"),
        (f"{BF16}[3] = f;", "ToBfloat16", f"{BF16}[3] = ToBfloat16(f);"),
        ("Y[1] = f * 0.5;", "0.5f", "Y[1] = f * 0.5f;"),
    ],
)
def test_following_the_remedy_clears_the_report_and_keeps_the_result(broken, advice, mended):
    (expected, *scalars), (y, *_) = arguments(), arguments()
    (report,) = reports(scalar(broken), y, *scalars)
    assert advice in report.remedy
    assert report.line == line_of(scalar(broken), broken)
    run(scalar(broken), expected, *scalars, ignore=["scalar-cast"])
    run(scalar(mended), y, *scalars)
    assert y[1] == expected[1] != 0
