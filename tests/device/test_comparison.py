"""`pytest --ascend-device`, on the doubles."""

import json
from pathlib import Path

import numpy as np
import pytest

from ascend_lang.comparison.entries import NotComparable, flattened, hand_written
from ascend_lang.comparison.images import Images
from ascend_lang.device.tolerance import Tolerance, distances
from ascend_lang.emulator import load
from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.emulator.program import entry_and_arguments, unit_of
from ascend_lang.hardware.dtypes import BF16, BOOL, E2M1X2, E4M3, E8M0, F32, S8, S32, S64
from ascend_lang.hardware.target import Target
from tests.device.doubles.kernels import BUGS_VARIABLE, CRASH
from tests.device.doubles.runtime import DEVICES_VARIABLE
from tests.test_pytest_plugin import run  # noqa: F401

COMMON = '''
import numpy as np
import pytest

from ascend_lang import emulator


def by_hand(body, parameters="__gm__ float* Y"):
    head = f"using namespace AscendC; __global__ __vector__ void k({parameters})"
    return emulator.load(f"{head} {{ {body} }}")


def store(value, dtype="float32", **options):
    """A launch that stores `value` in Y[2]."""
    pointer = {"float32": "float", "int8": "int8_t"}[dtype]
    by_hand(f"Y[2] = {value};", f"__gm__ {pointer}* Y").launch("k", np.zeros(4, dtype), **options)
'''

ADD = """
import ascend_lang as al
import ascend_lang.language as T

@al.jit
def add():
    step = T.dynamic("step")

    @T.prim_func
    def add(X: T.StridedTensor((2, 8), (step, 1)), Z: T.Tensor((2, 8)), Y: T.Tensor((2, 8))):
        with T.Kernel(T.num_cores()) as core:
            x, z = T.alloc_shared((2, 8), "float32"), T.alloc_shared((2, 8), "float32")
            if core == T.num_cores() - 1:
                T.copy(X, x)
                T.copy(Z, z)
                with T.SimdVF():
                    for i, j in T.Parallel(2, 8):
                        x[i, j] += z[i, j] + T.num_cores() + 0.25
                T.copy(x, X)
                T.copy(x, Y)

    return add
"""


@pytest.fixture
def compare(run, pytester, cann, monkeypatch):  # noqa: F811
    """Runs tests on a device with four cores, which reads each key of `bugs` as its value."""
    monkeypatch.setenv(DEVICES_VARIABLE, "Ascend950DT_950x:4")

    def compare(tests, *options, bugs=None):
        monkeypatch.setenv(BUGS_VARIABLE, json.dumps(bugs or {}))
        pytester.makepyfile(test_it=COMMON + tests)
        return run("--ascend-device", *options)

    return compare


def test_every_kind_of_launch_is_compared_or_named(compare, pytester, cann):
    pytester.makefile(".h", factor='#include "two.h"\n#define FACTOR (TWO * BASE)')
    (pytester.mkdir("more") / "two.h").write_text("#define TWO 2")
    pytester.makefile(
        ".asc",
        tiled="""
        #include "factor.h"
        struct Tiling { int16_t a; int64_t b; float c[2]; };
        __global__ __vector__ void tiled(
            int8_t n, Tiling t, __gm__ Tiling* u, __gm__ float* unused, GM_ADDR Y)
        { ((__gm__ int64_t*)Y)[1] = FACTOR * (n + t.a + t.b + (int32_t)t.c[1] + u->b); }
        """,
    )
    result = compare(
        ADD
        + """
from pathlib import Path

def test_layouts():
    wide, y = np.arange(64, dtype="float32").reshape(2, 32), np.zeros((2, 8), "float32")
    add()(wide[:, :8], wide[:, 8:24:2], y)  # in place with gaps, and one that is copied
    assert y[0, 1] == 1 + 10 + 4.25  # with the device's cores
    flat = np.arange(40, dtype="float32")
    add()(wide[:, :8], flat[:16].reshape(2, 8), flat[8:24].reshape(2, 8))  # these overlap
    add().profile(wide[:, :8], y, y)

def test_a_file_with_structs():
    y, program = np.zeros(2, "int64"), emulator.load(Path("tiled.asc"), {"BASE": 5}, ["more"])
    program.launch("tiled", 1, {"a": 2, "b": 3, "c": [0, 4]}, {"b": 5}, None, y)
    assert y[1] == 150

def test_launches_that_stay_here():
    with pytest.raises(emulator.Fault):
        store("Y[7]")
    store(1, ignore=["race"])
    store(1, blocks=0)
    by_hand("SyncAll();", "").launch("k", blocks=8, target="Ascend950PR_9589")
    emulator.load("template <int n> __global__ __vector__ void t() {}").launch("t<1>")
    by_hand("if (TILING_KEY_IS(1)) {}", "").launch("k", tiling_key=1)
    x = [np.ones((2, 8), "float32") for _ in range(6)]
    al.Mesh(2).launch(add(), x[:2], x[2:4], x[4:])

@pytest.mark.ascend_device(skip="its order is not fixed")
def test_skipped():
    store(1)
"""
    )
    result.assert_outcomes(passed=4)
    result.stdout.fnmatch_lines(
        [
            "*launches on Ascend950DT_950x, 4 vector cores*",
            "4 compared: 4 agreed, 0 failed; 8 not compared",
            "not compared, because it has no blocks: k (1)",
            "not compared, because it ignores race: k (1)",
            "not compared, because it is a template*: t<1> (1)",
            "not compared, because it needs the vendor's build of operators*: k (1)",
            "not compared, because it runs on a mesh: add (1)",
            "not compared, because its blocks wait for each other*4 cores: k (1)",
            "not compared, because its test says so (its order is not fixed): k (1)",
            "not compared, because the emulator reports an error in it: k (1)",
        ]
    )
    assert result.ret == 0 and len(cann.builds) == 2


def test_a_wrong_device_fails_the_test(compare):
    bugs = {
        "0.25f": "0.75f",
        "= 1.0f;": "= 1.0000007f;",
        "= 2.0f;": "= 2.0000005f;",
        "= 31;": "= 32;",
        "Y[2] = 5.0f;": "",
        "= 6.0f;": "= 6.0f; Trap();",
        "= 7.0f;": CRASH,
        "Y[1] = 8.0f;": "Y[1] = 8.0f; X[3] = 9.0f;",
    }
    result = compare(
        ADD
        + """
def test_kernel():
    add()(*np.ones((3, 2, 8), "float32"))

def test_six_ulp_and_caught():
    with pytest.raises(BaseException):
        store("1.0f")
        raise ValueError

def test_two_ulp():
    store("2.0f")

@pytest.mark.ascend_device(ulps=8)
def test_wider():
    store("1.0f")

def test_one_step():
    store(31, "int8")

@pytest.mark.ascend_device(atol=1)
def test_quantised():
    store(31, "int8")

def test_an_output_that_already_holds_the_result():
    by_hand("Y[0] = 5; Y[1] = 5; Y[2] = 5.0f;").launch("k", np.full(3, 5, "float32"), outputs=[0])

def test_an_input_is_written():
    program = by_hand("Y[1] = 8.0f;", "__gm__ float* X, __gm__ float* Y")
    program.launch("k", *np.ones((2, 4), "float32"))

@pytest.fixture
def trapped():
    store("6.0f")

def test_in_a_fixture(trapped):
    pass

def test_crash_and_skip():
    store("7.0f")
    pytest.skip()

def test_after_the_crash():
    store("3.0f")

@pytest.mark.ascend_device(ulp=8)
def test_wrong_marker():
    pass
""",
        bugs=bugs,
    )
    result.assert_outcomes(passed=4, failed=6, errors=2)
    result.stdout.fnmatch_lines(
        [
            "*ERROR at setup of test_in_a_fixture*",
            "`k`, launched with 1 block at test_it.py:*, runs in the emulator, but not*",
            "error[[]acl-error[]]*",
            "wrong use of the marker `ascend_device`*",
            "`add`, launched with 4 blocks at test_it.py:*, differs between the device*",
            "`X`: 16 of 16 float32 elements differ (4 ulp allowed)",
            "  worst [[]0, 0[]]: got 6.75, expected 6.25 *",
            "`Y`: 16 of 16 *",
            "  worst [[]2[]]: got 1.00000*, expected 1.0 (6 ulp off)",
            "  worst [[]2[]]: got 32, expected 31 (1 off)",
            "  worst [[]2[]]: got nan, expected 5.0 *",
            "`X`: 1 of 4 *",
            "its process was stopped by signal 9",
            "11 compared: 4 agreed, 7 failed; 0 not compared",
            "failed: add (1), k (6)",
        ]
    )


def test_a_run_that_compares_nothing_fails(compare):
    result = compare("def test(): store(1, ignore=['race'])")
    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert "FAILED: no launch was compared" in result.outlines[-1]
    assert compare("def test(): pass", "--collect-only").ret == 0


def test_workers_add_up_and_a_launch_at_import_counts(compare, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    plugins = ["-p", "xdist", "-p", "ascend_lang"]
    tests = "store('1.0f')\ndef test_a(): store(2)\ndef test_b(): store(3, blocks=0)"
    result = compare(tests, *plugins, "-n", "2", bugs={"= 1.0f": "= 9.0f"})
    result.stdout.fnmatch_lines(["3 compared: 1 agreed, 2 failed; 1 not compared", "*got 9.0*"])
    assert result.ret == 1 and "a launch outside any test" in result.outlines[-1]


@pytest.mark.parametrize(
    ("devices", "code"), [("", "no-device"), ("Ascend910B4:40", "wrong-chip"), (None, "no-toolkit")]
)
def test_without_a_device_it_is_a_usage_error(devices, code, compare, cann, monkeypatch):
    if devices is None:
        (cann.home / "bin/bisheng").unlink()
    else:
        monkeypatch.setenv(DEVICES_VARIABLE, devices)
    result = compare("def test(): pass")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--ascend-device needs CANN and an Ascend 950*", f"*{code}*"])


def entry_point_of(source, *args):
    program = load(source)
    entry, checked = entry_and_arguments(program, "k", args)
    parameters, _ = flattened(entry.function, checked)
    return hand_written(unit_of(program), "k", entry, parameters, Target("Ascend950PR_9589"))


def test_hand_written_text_gets_a_symbol_and_the_ub_that_it_leaves():
    text = "// __global__ k(\n#define A {\n%s__schedmode__(1) __global__ __vector__ void k() { %s }"
    array = "__ubuf__ float a[256]; a[0] = 1;"
    for linkage in ("", 'extern "C" '):
        entry = entry_point_of(text % (linkage, array))
        assert (entry.source, entry.ub_bytes) == (text % ('extern "C" ', array), 247 * 1024)
    with pytest.raises(NotComparable, match="holds a pointer"):
        entry_point_of("struct S { __gm__ int* p; }; __global__ __vector__ void k(S s) {}", {})


def test_an_edited_header_is_built_again(tmp_path):
    source, flags = Path(tmp_path, "k.asc"), set()
    source.write_text('#include "n.h"\n__global__ __vector__ void k() {}')
    for text in ("#define N 1", "#define N 2"):
        (tmp_path / "n.h").write_text(text)
        flags.add(entry_point_of(source).flags)
    assert len(flags) == 2


def test_a_store_between_elements_is_a_difference():
    tensor = TensorArgument("Y", np.zeros(8, "float32")[::2], strides=[2])
    program = load("__global__ __vector__ void k(__gm__ float* Y) {}")
    entry, checked = entry_and_arguments(program, "k", [tensor])
    images = Images(entry.function, checked)
    from_device = images.before[0].copy()
    assert images.differences([from_device], Tolerance()) == []
    from_device[13] = 1
    (report,) = images.differences([from_device], Tolerance())
    assert "between its elements, the first at byte 13" in report


@pytest.mark.parametrize(
    ("element", "got", "wanted", "apart"),
    [
        (F32, [2**-22, 4], [0, 4], [1, 0]),  # near 0, the tensor's mean magnitude gives the ulp
        (BF16, [1 + 2**-7, np.nan, 1], [1, np.nan, np.nan], [1, 0, np.inf]),
        (S8, [127, 1], [-128, 0], [255, 1]),
        (S64, [2**62 + 1], [2**62], [1]),
        (E2M1X2, [0x19, 0x08, 0x70], [0x11, 0x00, 0xF0], [2, 0, 14]),
        (E8M0, [2, np.nan], [1, 2.0**127], [1, np.inf]),
    ],
)
def test_distances(element, got, wanted, apart):
    got, wanted = (np.array(each, element.numpy) for each in (got, wanted))
    assert distances(got, wanted, element).tolist() == apart


def test_which_tensors_a_tolerance_covers():
    elements = F32, E4M3, S8, S32, E8M0, BOOL
    for tolerance, allowed in [
        (Tolerance(), [4, 1, 0, 0, 0, 0]),
        (Tolerance(ulps=0), [0, 0, 0, 0, 0, 0]),
        (Tolerance(atol=2), [4, 2, 2, 0, 0, 0]),
        (Tolerance(atol={"Y": 2}), [4, 2, 2, 2, 2, 0]),
        (Tolerance(atol={"other": 2}), [4, 1, 0, 0, 0, 0]),
    ]:
        assert [tolerance.of("Y", element) for element in elements] == allowed
    with pytest.raises(ValueError, match="a number from 0"):
        Tolerance(atol={"Y": -1})
