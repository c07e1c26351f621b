"""Assertions vanish in a Release build, and traps stay."""

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.running import PRELUDE, fault_of, kernel

BODY = """__global__ __vector__ void k(__gm__ int* Y) {
    assert(false);
    ascendc_assert(false, "never %d", 1);
    Y[0] = 1;
}"""


@pytest.mark.parametrize(
    ("head", "defines", "is_checked"),
    [
        (PRELUDE, {}, True),
        (PRELUDE, {"NDEBUG": 1}, False),
        (PRELUDE, {"NDEBUG": 0}, False),
        ("", {"NDEBUG": 1}, False),
        (PRELUDE, {"ASCENDC_DUMP": 0}, False),
        (PRELUDE, {"ASCENDC_DUMP": 1}, True),
        ("#include <cstdint>\n#define NDEBUG\n#include <kernel_operator.h>\n", {}, False),
        (PRELUDE + '#define NDEBUG\n#include "simt_api/asc_simt.h"\n', {}, True),
        ("#undef NDEBUG\n" + PRELUDE, {"NDEBUG": 1}, True),
    ],
)
def test_asserts_follow_the_macros_at_the_first_include(head, defines, is_checked):
    program, y = emulator.load(head + BODY, defines), np.zeros(1, "int32")
    if is_checked:
        with pytest.raises(emulator.Fault, match="Release build"):
            program.launch("k", y)
    else:
        program.launch("k", y)
    assert y == (not is_checked)


def test_a_trap_stays_and_shows_what_its_core_printed():
    body = 'int n = GetBlockIdx(); printf("%d is bad\\n", n); if (n == 2) Trap();'
    fault = fault_of("#define NDEBUG\n" + kernel("", body), blocks=4)
    assert (fault.code, fault.core) == ("assert", 2)
    assert fault.reason == "the kernel trapped after printing: 2 is bad"


def test_a_trap_shows_what_its_own_thread_printed():
    threads = """__simt_vf__ inline void f() {
        if (threadIdx.x > 40) { Simt::printf("label %u\\n", threadIdx.x); __trap(); }
    }"""
    fault = fault_of(kernel("", "asc_vf_call<f>(dim3(64));", threads), blocks=2)
    assert fault.reason.endswith("after printing: label 41")
