"""An operator's folder loads as its build sees it, and runs with the user's tiling."""

import json
import struct

import numpy as np
import pytest

from ascend_lang import emulator
from tests.emulator.operators.folders import (
    DEFINITION,
    HOST_STRUCTS,
    TILING,
    scale_by,
    with_body,
    write,
)
from tests.emulator.running import edited, kernel, run

X = np.arange(64, dtype="float32")
OWN_STRUCT = """namespace own {
struct Data { int32_t unused; float factors[2]; struct { float one; } inner; };
}"""
TEMPLATE_KEYS = """
#define FAST 7
ASCENDC_TPL_ARGS_DECL(ScaleBy,
    ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_FLOAT16, ASCENDC_TPL_INPUT(0)),
    ASCENDC_TPL_UINT_DECL(factor, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 2, 4, FAST),
    ASCENDC_TPL_BOOL_DECL(negated, 0, 1),);
ASCENDC_TPL_SEL(
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIV_ONLY),
        ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT, C_DT_FLOAT16), ASCENDC_TPL_BOOL_SEL(negated, 0),
        ASCENDC_TPL_UINT_SEL(factor, ASCENDC_TPL_UI_RANGE, 1, 3, 4)),
    ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT16),
        ASCENDC_TPL_UINT_SEL(factor, ASCENDC_TPL_UI_LIST, FAST), ASCENDC_TPL_BOOL_SEL(negated, 1)));
"""
TEMPLATED = with_body(
    "Scale<T>(x, y, negated ? -factor : factor, 32);",
    TEMPLATE_KEYS,
    "template <typename T, int factor, bool negated>",
)


def scaled(program, tiling=TILING, x=X, **options):
    results = [np.zeros_like(x), np.zeros_like(x)]
    for y, mode in zip(results, ("fast", "reference"), strict=True):
        program.launch("scale_by", x, y, None, tiling, blocks=2, mode=mode, **options)
    np.testing.assert_array_equal(*results)
    return results[0]


@pytest.mark.parametrize(
    "saved_as", [{}, {"encoding": "utf-8-sig", "newline": "\r\n"}, {"encoding": "utf-16"}]
)
def test_each_key_runs_its_own_arm(tmp_path, saved_as):
    program = emulator.load_operator(scale_by(tmp_path / "my ops", **saved_as))
    assert program.tiling_keys("scale_by") == (10, 20)
    assert (scaled(program, tiling_key=10) == 3 * X).all()
    assert (scaled(program, TILING | {"spare": [0, 0, 0, 1]}, tiling_key=20) == -2 * X).all()


def test_bytes_have_the_layout_of_the_build(tmp_path):
    data = struct.pack("<f4xI4ii", 3.0, 32, 0, 0, 0, 1, 2)  # an inner struct starts at 8 bytes
    program = emulator.load_operator(str(scale_by(tmp_path)))
    assert (scaled(program, data, tiling_key=20) == -2 * X).all()
    with pytest.raises(emulator.Fault, match="out-of-bounds"):
        scaled(program, data[:16], tiling_key=20)


@pytest.mark.parametrize("dtypes", ["float16", np.float16, {"y": "half"}, {"X": np.dtype("f2")}])
def test_dtypes_pick_a_declared_combination(tmp_path, dtypes):
    program = emulator.load_operator(scale_by(tmp_path), dtypes)
    assert (scaled(program, x=X.astype("float16"), tiling_key=10) == 3 * X).all()
    with pytest.raises(TypeError, match="float32, but the operator was loaded for float16"):
        scaled(program, tiling_key=10)


def test_the_type_macros_work_in_conditions(tmp_path):
    body = """#if ORIG_DTYPE_X == DT_FLOAT16 && FORMAT_Y == FORMAT_ND
    Scale<half>(x, y, 2, 32);
    #else
    Scale<float>(x, y, 5, 32);
    #endif"""
    folder = scale_by(tmp_path, with_body(body))
    assert scaled(emulator.load_operator(folder), None)[1] == 5
    assert scaled(emulator.load_operator(folder, "float16"), None, X.astype("f2"))[1] == 2


def test_computed_types_come_from_the_list_of_binaries(tmp_path):
    tensors = {
        side: [{"name": n, "dtype": "float16"}] for side, n in [("inputs", "x"), ("outputs", "y")]
    }
    more = {
        "op_host/scale_by_def.cpp": DEFINITION.replace("DataType(types)", "DataType(Types())"),
        "op_host/config/ascend950/scale_by_binary.json": json.dumps(
            {"op_type": "ScaleBy", "op_list": [tensors]}
        ),
    }
    program = emulator.load_operator(scale_by(tmp_path, more=more))
    assert scaled(program, x=X.astype("float16"), tiling_key=10)[1] == 3


def test_a_definition_may_loop_over_names(tmp_path):
    loop = 'const char* names[] = {"x"};\nfor (auto name : names) this->Input(name)'
    more = {"op_host/scale_by_def.cpp": edited(DEFINITION, 'this->Input("x")', loop)}
    assert scaled(emulator.load_operator(scale_by(tmp_path, more=more)), tiling_key=10)[1] == 3


@pytest.mark.parametrize(
    ("reading", "factor"),
    [
        ("GET_TILING_DATA(d, tiling); float f = d.factors[1];", 4),
        ("GET_TILING_DATA_WITH_STRUCT(own::Data, d, tiling); float f = d.factors[0];", 2),
        ("GET_TILING_DATA_PTR_WITH_STRUCT(own::Data, d, tiling); float f = d->factors[1];", 4),
        ("GET_TILING_DATA_MEMBER(own::Data, inner, d, tiling); float f = d.one;", 6),
        (
            "GET_TILING_DATA_PTR_WITH_STRUCT(own::Data, d, tiling);"
            "COPY_TILING_WITH_ARRAY(float, 2, d->factors, p); float f = (*p)[1];",
            4,
        ),
        ("COPY_TILING_WITH_STRUCT(own::Data, tiling, p); float f = p->inner.one;", 6),
        ("float f = Read(tiling);", 2),
    ],
)
def test_a_struct_of_the_kernel_is_filled_from_a_dict(tmp_path, reading, factor):
    helper = "__aicore__ float Read(GM_ADDR at) { GET_TILING_DATA(d, at); return d.factors[0]; }"
    body = f"REGISTER_TILING_DEFAULT(own::Data); {reading} Scale<float>(x, y, f, 32);"
    program = emulator.load_operator(scale_by(tmp_path, with_body(body, OWN_STRUCT + helper)))
    assert scaled(program, {"factors": [2, 4], "inner": {"one": 6}})[1] == factor


def test_template_keys_are_encoded_as_on_the_host(tmp_path):
    folder = scale_by(tmp_path, TEMPLATED)
    floats, halves = (emulator.load_operator(folder, dtype) for dtype in ("float32", "float16"))
    assert floats.tiling_keys("scale_by") == (0x100, 0x200)
    assert halves.tiling_keys("scale_by") == (0x101, 0x201, 0x1301)
    assert scaled(floats, None, tiling_key=0x200)[1] == 4
    assert scaled(halves, None, X.astype("float16"), tiling_key=0x1301)[1] == -7


@pytest.mark.parametrize(
    ("body", "before"),
    [
        (
            "TILING_KEY_IS(1); TILING_KEY_IS(2);\n#if TILING_KEY_VAR == 1\n"
            "Scale<float>(x, y, 1, 32);\n#else\nScale<float>(x, y, 2, 32);\n#endif",
            "",
        ),
        (
            "Scale<float>(x, y, FACTOR, 32);",
            "constexpr int FACTOR = TILING_KEY_IS(1) ? 1 : TILING_KEY_IS(2) ? 2 : 0;",
        ),
        ("if (TILING_KEY_LIST(1, 2)) Scale<float>(x, y, int(TILING_KEY_VAR), 32);", ""),
        (
            "if (TILING_KEY_IS(1)) Inner<1>(x, y); else if (TILING_KEY_IS(2)) Inner<2>(x, y);",
            "template <int n> __global__ __aicore__ void Inner(GM_ADDR x, GM_ADDR y)"
            "{ Scale<float>(x, y, n, 32); }",
        ),
    ],
    ids=["a condition", "a constant", "a list", "another __global__"],
)
def test_the_key_reaches(tmp_path, body, before):
    program = emulator.load_operator(scale_by(tmp_path, with_body(body, before)))
    assert program.kernels == ("scale_by",)
    assert program.tiling_keys("scale_by") == (1, 2)
    assert [scaled(program, None, tiling_key=key)[1] for key in (1, 2, 1)] == [1, 2, 1]


def test_a_build_without_automatic_sync_is_held_to_its_own_flags(tmp_path):
    body = """LocalTensor<float> t(TPosition::VECCALC, 0, 8);
    Duplicate(t, 2.0f, 8);
    if (GetBlockIdx() == 0) *(__gm__ float*)y = t.GetValue(0);
    PipeBarrier<PIPE_ALL>();"""
    assert scaled(emulator.load_operator(scale_by(tmp_path, with_body(body))), None)[0] == 2
    cmake = "add_kernel_sources(\n  COMPUTE_UNITS ascend950\n  AUTO_SYNC false\n)"
    folder = scale_by(tmp_path, with_body(body), {"CMakeLists.txt": cmake})
    with pytest.raises(emulator.Fault, match="race"):
        scaled(emulator.load_operator(folder), None)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, ValueError, "needs a tiling key; its keys are 10, 20"),
        ({"tiling_key": 11}, ValueError, "has no tiling key 11"),
        ({"tiling_key": "10"}, TypeError, "tiling_key must be an integer"),
        ({"tiling_key": 10, "tiling": {"scale": 1}}, ValueError, "no field 'scale'.* has factor"),
    ],
)
def test_a_bad_launch_is_explained(tmp_path, options, error, message):
    with pytest.raises(error, match=message):
        scaled(emulator.load_operator(scale_by(tmp_path)), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dtypes": "int8"}, "not declared for x=int8; it takes float32; float16"),
        ({"dtypes": {"z": "half"}}, "no tensor 'z'; it has x, y"),
        ({"dtypes": "real"}, "'real' is not an element type"),
        ({"include": ["nowhere"]}, "nowhere is not a folder"),
    ],
)
def test_a_bad_load_is_explained(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        emulator.load_operator(scale_by(tmp_path), **options)
    with pytest.raises(ValueError, match="no op_kernel folder"):
        emulator.load_operator(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("UI_LIST, FAST)", "UI_LIST, 9)"), "9 is not a declared value of `factor`"),
        ((", ASCENDC_TPL_BOOL_SEL(negated, 1)", ""), "no values for `negated`"),
        (("1, 2, 4, FAST", "1, 2, 4000000000, FAST"), "tiling keys is past"),
        (("#define FAST 7", ""), "`FAST` must be a macro"),
    ],
)
def test_bad_template_keys_are_explained(tmp_path, change, message):
    program = emulator.load_operator(scale_by(tmp_path, edited(TEMPLATED, *change)))
    with pytest.raises(emulator.SourceError, match=message):
        program.tiling_keys("scale_by")


def test_structs_may_be_those_of_an_included_operator(tmp_path):
    own = '#include "math/base/op_host/base.h"\nREGISTER_TILING_DATA_CLASS(ScaleBy, ScaleByTiling)'
    write(tmp_path, {"math/base/op_host/base.h": HOST_STRUCTS.replace("(ScaleBy,", "(Base,")})
    folder = scale_by(tmp_path, more={"op_host/arch35/scale_by_tiling.h": own})
    assert scaled(emulator.load_operator(folder), tiling_key=10)[1] == 3


def test_a_missing_tiling_struct_is_explained(tmp_path):
    file = scale_by(tmp_path, more={"op_host/arch35/scale_by_tiling.h": ""})
    with pytest.raises(emulator.SourceError, match=r"apt.cpp:6:.*finds no tiling struct"):
        scaled(emulator.load_operator(file), tiling_key=10)


def test_include_folders_are_searched_in_order(tmp_path):
    files = {"a/n.h": "#define N 1", "b/n.h": "#define N 2", "b/deep/m.h": "#define M 10"}
    write(tmp_path, files | {"b/kernel_operator.h": "#error the emulator supplies this one"})
    text = kernel("__gm__ int* Y", "*Y = N + M;", '#include "n.h"\n#include <deep/m.h>')
    y = np.zeros(1, "int32")
    emulator.load(text, include=[tmp_path / "a", str(tmp_path / "b")]).launch("k", y)
    assert y[0] == 11
    with pytest.raises(emulator.SourceError, match=r"missing header: .*`n\.h`"):
        emulator.load(text, include=[tmp_path])


def test_the_counter_macro_makes_new_names():
    before = """#define JOIN(a, b) a##b
    #define NAME(a, b) JOIN(a, b)
    constexpr int NAME(n, __COUNTER__) = 3, NAME(n, __COUNTER__) = 4;"""
    y = np.zeros(1, "int32")
    run(kernel("__gm__ int* Y", "*Y = 100 * n0 + 10 * n1 + __COUNTER__;", before), y)
    assert y[0] == 342


def test_a_workspace_starts_undefined():
    body = "auto w = (__gm__ int*)GetUserWorkspace(W); if (write) w[1] = 4; *Y = w[1];"
    program = emulator.load(kernel("__gm__ int* Y, GM_ADDR W, bool write", body))
    y = np.zeros(1, "int32")
    program.launch("k", y, emulator.Workspace(64), True)
    assert y[0] == 4
    with pytest.raises(emulator.Fault, match="uninitialized"):
        program.launch("k", y, emulator.Workspace(64), False)
    with pytest.raises(emulator.Fault, match="out-of-bounds"):
        program.launch("k", y, emulator.Workspace(4), True)


@pytest.mark.parametrize("mode", ["fast", "reference"])
def test_lists_of_tensors(mode):
    body = """ListTensorDesc from(X), to(Y);
    TensorDesc<int> desc; uint64_t shape[2]; desc.SetShapeAddr(shape);
    from.GetDesc(desc, GetBlockIdx());
    int last = desc.GetShape(0) * desc.GetShape(1) - 1;
    *to.GetDataPtr<int>(GetBlockIdx()) = desc.GetDataPtr()[last + past] + 100 * from.GetSize();"""
    program = emulator.load(kernel("GM_ADDR X, GM_ADDR Y, int past", body))
    xs = [np.arange(n * 3, dtype="int32").reshape(n, 3) for n in (1, 2, 4)]
    ys = [np.zeros(1, "int32") for _ in xs]
    program.launch("k", xs, ys, 0, blocks=3, mode=mode, outputs=[1])
    assert [y[0] for y in ys] == [302, 305, 311]
    with pytest.raises(emulator.Fault, match=r"out-of-bounds.*X\[0\]"):
        program.launch("k", xs, ys, 1, mode=mode)
    with pytest.raises(emulator.Fault, match=r"Y\[2\]` were never written"):
        program.launch("k", xs, ys, 0, blocks=2, mode=mode, outputs=[1])
