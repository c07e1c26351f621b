"""`ignore=["code@line"]` excuses one line, and the run over the vendor's samples relies on that."""

import numpy as np
import pytest

from ascend_lang import emulator
from ascend_lang.emulator.conformance import __main__ as conformance
from ascend_lang.emulator.conformance.case import Case, Finding, Sample
from tests.emulator.running import (
    around_vector_code,
    fault_of,
    kernel,
    line_of,
    run,
    vector_arguments,
)

SCALAR = kernel("__gm__ int32_t* Y, int32_t n", "Y[0] = n + 1; // one\nY[1] = n + 2; // two")
VECTOR = around_vector_code(
    """LoadAlign(a, x); StoreAlign(y, a, all); StoreAlign(y + 64, a, all);
    LoadAlign(b, y); StoreAlign(y + 128, b, all); // one
    LoadAlign(c, y + 64); StoreAlign(y + 192, c, all); // two"""
)
PIPES = kernel(
    "",
    """LocalTensor<int32_t> a(TPosition::VECCALC, 0, 8), b(TPosition::VECCALC, 32, 8);
    ASCEND_LANG_NO_AUTO_SYNC(); a(0) = 1; b(0) = 1;
    asc_vf_call<f>((__ubuf__ int32_t*)a.GetPhyAddr(), (__ubuf__ int32_t*)b.GetPhyAddr());""",
    """__simd_vf__ inline void f(__ubuf__ int32_t* a, __ubuf__ int32_t* b) {
    a[0] = 2; // one
    b[0] = 2; // two
    }""",
)
LARGEST = (np.zeros(2, np.int32), 2**31 - 1)


@pytest.mark.parametrize(
    ("source", "arguments", "code"),
    [
        (SCALAR, LARGEST, "undefined-behaviour"),
        (VECTOR, vector_arguments(1), "missing-barrier"),
        (PIPES, (), "race"),
    ],
    ids=["scalar", "vector", "pipes"],
)
def test_the_same_code_on_another_line_is_still_a_fault(source, arguments, code):
    one, two = line_of(source, "// one"), line_of(source, "// two")
    assert fault_of(source, *arguments, ignore=[f"{code}@{one}"]).line == two
    assert (
        fault_of(source, *arguments, ignore=[f"{code}@other.h:{one}", f"assert@{one}"]).line == one
    )
    run(source, *arguments, ignore=[f"{code}@{one}", f"{code}@<source>:{two}"])


@pytest.mark.parametrize("entry", ["race@", "race@0", "race@k.asc", "races@3", "deadlock@3"])
def test_a_bad_entry_is_refused(entry):
    with pytest.raises(ValueError, match="ignore"):
        emulator.load(SCALAR).launch("k", *LARGEST, ignore=[entry])


@pytest.mark.parametrize(
    ("offsets", "printed"),
    [((0, 1), "ok"), ((0,), "n + 2"), ((0, 1, 2), "no longer reported")],
)
def test_a_sample_is_excused_only_on_its_listed_lines(offsets, printed, tmp_path, capsys):
    (tmp_path / "k.asc").write_text(SCALAR)
    lines = [line_of(SCALAR, "// one") + offset for offset in offsets]
    findings = [Finding("undefined-behaviour", lines, "overflows")]
    sample = Sample("k.asc", lambda *_: Case("k", LARGEST), findings=findings)
    assert conformance._report(tmp_path, sample, "fast", 60) == (printed == "ok")
    assert printed in capsys.readouterr().out
