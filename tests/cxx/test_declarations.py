"""The declarations accept the vendor's API, and refuse what its signatures refuse."""

import pytest

from tests.cxx.syntax import assert_valid_cxx, cxx_errors

FUNCTION = """
#include "kernel_operator.h"
using namespace AscendC;
__simd_vf__ inline void f(__ubuf__ float* x) {
  Reg::RegTensor<float> a;
  Reg::RegTensor<bfloat16_t> b;
  Reg::RegTensor<int32_t> i;
  Reg::MaskReg all = Reg::CreateMask<float>();
  %s;
}
"""

WRONG_AND_RIGHT = [
    ("Reg::Exp(b, b, all)", "Reg::Exp(a, a, all)"),
    ("Reg::Add(a, a, b, all)", "Reg::Add(b, b, b, all)"),
    ("Reg::Add(a, a, a, Reg::CreateMask<float>())", "Reg::Add(a, a, a, all)"),
    ("all = Reg::UpdateMask<float>(3)", "uint32_t n = 3; all = Reg::UpdateMask<float>(n)"),
    ("Reg::ShiftLefts(i, i, 3, all)", "Reg::ShiftLefts(i, i, int16_t(3), all)"),
    ("Reg::Gather(a, x, i, all)", "Reg::Gather(a, x, (Reg::RegTensor<uint32_t>&)i, all)"),
    ("Reg::LoadAlign(b, x)", "Reg::LoadAlign(a, x)"),
    (
        "Reg::LocalMemBar<Reg::MemType::VEC_LOAD, Reg::MemType::VEC_LOAD>()",
        "Reg::LocalMemBar<Reg::MemType::VEC_STORE, Reg::MemType::VEC_LOAD>()",
    ),
    ("DataCopyExtParams{*x, 4, 0, 0, 0}", "DataCopyExtParams{1, 4, 0, 0, 0}"),
]


def test_right_calls_compile():
    assert_valid_cxx(FUNCTION % ";\n".join(right for _, right in WRONG_AND_RIGHT))


@pytest.mark.parametrize("call", [wrong for wrong, _ in WRONG_AND_RIGHT])
def test_wrong_call_is_refused(call):
    assert "error" in cxx_errors(FUNCTION % call)


@pytest.mark.parametrize(
    ("header", "element"), [("asc_fp16.h", "half"), ("asc_bf16.h", "bfloat16_t")]
)
def test_a_narrow_float_needs_its_own_simt_header(header, element):
    source = f'#include "simt_api/%s"\nvoid f({element} x) {{ asc_shfl_xor(x, 1); }}'
    assert_valid_cxx(source % header)
    assert "error" in cxx_errors(source % "asc_simt.h")
