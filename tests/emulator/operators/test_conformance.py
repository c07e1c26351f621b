"""The suites of the conformance command, on checkouts written for these tests."""

import struct

import pytest

from ascend_lang.emulator.conformance.__main__ import main
from tests.emulator.operators.folders import KERNEL, scale_by, write
from tests.emulator.running import kernel

WORDS = struct.unpack("<4q", struct.pack("<f4xI4ii", 3.0, 32, 0, 0, 0, 0, 2))
TENSORS = "{{{{2, 32}, {2, 32}}, ge::DT_FLOAT16, ge::FORMAT_ND}}"
TILING_TEST = f"""TEST_F(ScaleByTiling, small)
{{
    gert::TilingContextPara para("ScaleBy", {TENSORS}, {TENSORS},
        {{gert::TilingContextPara::OpAttr("factor", AnyValue::CreateFrom<float>(3.0f))}}, &info);
    uint64_t key = 10;
    string data = "{WORDS[0]} {WORDS[1]} " "{WORDS[2]} {WORDS[3]} ";
    std::vector<size_t> workspaces = {{16 * 1024 * 1024}};
    ExecuteTestCase(para, ge::GRAPH_SUCCESS, key, data, workspaces);
}}"""
HOST = """int main() {
    STEP;
    size_t bytes = 4 * sizeof(int32_t);
    aclrtMalloc((void**)&device, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    ReadFile("./input/input_x.bin", bytes, host, bytes);
    aclrtMemcpy(device, bytes, host, bytes, ACL_MEMCPY_HOST_TO_DEVICE);
    if constexpr (SCENARIO_NUM == 1) { k<<<1, 0, stream>>>(device, 0); }
    else if constexpr (SCENARIO_NUM == 2) { k<<<1, 0, stream>>>(device, STEP * 2); }
    else { k<<<1, 0, stream>>>(device, 9); }
    aclrtMemcpy(host, bytes, device, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
    WriteFile("./output/output.bin", host, bytes);
}"""


def operator(root, kernel=KERNEL, formula="x * factor"):
    golden = f"def scale_by_golden(x, *, factor, **facts):\n    return {formula}\n"
    more = {"tests/assets/golden.py": golden, "tests/ut/test_scale_by_tiling.cpp": TILING_TEST}
    scale_by(root, kernel, more)
    return str(root)


@pytest.mark.parametrize(("kernel", "status"), [(KERNEL, 0), (KERNEL.replace("spare", "lost"), 1)])
def test_every_key_must_type_check(tmp_path, capsys, kernel, status):
    assert main([operator(tmp_path, kernel), "--suite", "operators"]) == status
    assert f"{1 - status} of 1 type-check" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("formula", "status", "printed"),
    [
        ("x * factor", 0, "key 10, 2 blocks"),
        ("x", 1, "elements differ"),
        ("1 / 0", 1, "not be tried"),
    ],
)
def test_a_golden_function_judges_the_result(tmp_path, capsys, formula, status, printed):
    assert main([operator(tmp_path, formula=formula), "--suite", "goldens"]) == status
    assert printed in capsys.readouterr().out


@pytest.mark.parametrize(("guess", "rows", "printed"), [(5, 2, "2 blocks"), (2, 3, "differ")])
def test_blocks_that_have_no_data_are_left_out(tmp_path, capsys, guess, rows, printed):
    checkout = operator(tmp_path)
    test = TILING_TEST.replace(f"{WORDS[3]} ", f"{guess << 32} ").replace("{2, ", f"{{{rows}, ")
    write(tmp_path, {"math/scale_by/tests/ut/test_scale_by_tiling.cpp": test})
    main([checkout, "--suite", "goldens"])
    assert printed in capsys.readouterr().out


def test_an_item_has_a_limit_of_cpu_time(tmp_path, capsys):
    checkout = operator(tmp_path, formula="[n for n in iter(int, 1) if n]")
    assert main([checkout, "--suite", "goldens", "--seconds", "0.05"]) == 1
    assert "1 x out of time" in capsys.readouterr().out


def test_a_golden_script_may_adjust_the_inputs_and_be_a_class(tmp_path, capsys):
    golden = """__spec__ = {"scale_by": "Spec"}
class Spec:
    golden = staticmethod(lambda x, factor: x * 0 + 2 * factor)"""
    adjust = '__input__ = {"kernel": {"scale_by": "twos"}}\ntwos = lambda x, **_: [x * 0 + 2]'
    files = {"tests/assets/golden.py": golden, "tests/assets/input.py": adjust}
    scale_by(tmp_path, KERNEL, files | {"tests/ut/test_scale_by_tiling.cpp": TILING_TEST})
    assert main([str(tmp_path), "--suite", "goldens"]) == 0


@pytest.mark.parametrize(
    ("added", "step", "printed"),
    [
        (4, "constexpr int STEP = 2;", "1 of 1 give"),
        (5, "constexpr int STEP = 2;", "differs from its golden file"),
        (4, "int STEP = 2; Compute(1, STEP);", "computes an argument"),
    ],
)
def test_a_launch_is_read_from_host_code(tmp_path, capsys, added, step, printed):
    script = f"""import struct
open("input_x.bin", "wb").write(struct.pack("4i", 1, 2, 3, 4))
open("golden.bin", "wb").write(struct.pack("4i", 1, 2, 3, 4 + {added}))"""
    files = {
        "add/add.asc": kernel("__gm__ int* X, int n", "X[3] += n;") + HOST.replace("STEP;", step),
        "add/CMakeLists.txt": 'set(N "2" CACHE STRING "")\nadd_definitions(-DSCENARIO_NUM=${N})',
        "add/scripts/gen_data.py": script,
        "add/scripts/verify_result.py": "raise SystemExit(1)",
    }
    main([str(write(tmp_path, files)), "--suite", "launches"])
    assert printed in capsys.readouterr().out
