"""Assertions stop a kernel in every build of its text."""

import numpy as np
import pytest

import ascend_lang as al
from ascend_lang.emulator import Fault
from examples.all_reduce_rms_norm import all_reduce_rms_norm
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import on_tiles, same

RELEASE, SILENT = "#define NDEBUG\n", "#define ASCENDC_DUMP 0\n"
NUMBERS = np.arange(128, dtype="int32")


def built_with(defines, kernel):
    return kernel.with_source(defines + kernel.source)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", ["scalar", "simt"])
def test_an_assertion_stops_every_build(unit):
    loop = "range" if unit == "scalar" else "T.Parallel"
    body = f"for j in {loop}(128):\n    T.device_assert(x[j] < 128, 'too large')\n    y[j] = x[j]"
    kernel = on_tiles(NUMBERS, "int32", body, unit)
    for defines, message in (("", "too large"), (RELEASE, "too large"), (SILENT, "trapped")):
        build = built_with(defines, kernel)
        same(build(NUMBERS), NUMBERS)
        with pytest.raises(Fault, match=message) as caught:
            build(NUMBERS + 1)
        assert caught.value.code == "assert" and "T.device_assert" in caught.value.python_line
        assert "drops this check" not in str(caught.value)
    assert_valid_cxx(kernel.source)
    assert_valid_cxx(RELEASE + kernel.source)


def test_a_message_survives_where_only_the_condition_is_shown():
    kernel = on_tiles(NUMBERS, "int32", "T.device_assert(x[3] > 3, 'too small')", "simt")
    as_in_a_thread = "#undef ascendc_assert\n#define ascendc_assert(holds, ...) assert(holds)\n"
    with pytest.raises(Fault) as caught:
        kernel.with_source(kernel.source.replace("using", as_in_a_thread + "using", 1))(NUMBERS)
    assert "too small" in caught.value.reason


@pytest.mark.filterwarnings("error")
def test_threads_print_with_their_own_printf(capsys):
    body = "if T.get_thread_binding() == 5:\n    T.print(x[7], msg='seen')"
    kernel = on_tiles(NUMBERS, "int32", body, "simt")
    kernel(NUMBERS)
    assert capsys.readouterr().out == "seen: 7\n"
    assert_valid_cxx(kernel.source)


def test_an_assertion_with_no_message_names_its_line():
    kernel = on_tiles(NUMBERS, "int32", "assert x[3] > 3", "scalar")
    with pytest.raises(Fault) as caught:
        built_with(RELEASE, kernel)(NUMBERS)
    assert "assert x[3] > 3" in caught.value.reason


def test_a_release_build_checks_labels():
    kernel = built_with(RELEASE, al.library.cross_entropy(128, "float32"))
    with pytest.raises(Fault, match="past the end of the vocabulary"):
        kernel(np.zeros((2, 128), "float32"), np.int32([0, 128]))


@pytest.mark.sweep
def test_a_release_build_checks_the_size_of_the_mesh():
    kernel, x = built_with(RELEASE, all_reduce_rms_norm(3, 200)), al.testing.random(200, "bfloat16")
    with pytest.raises(Fault, match="another size of mesh"):
        al.Mesh(2).launch(kernel, [x[None]] * 2, [x] * 2, 1e-6)
