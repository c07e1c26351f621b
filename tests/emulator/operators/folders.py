"""A small repository of operators in the vendor's layout, written for these tests."""

DEFINITION = """#include "register/op_def_registry.h"
namespace ops {
static const std::vector<ge::DataType> types = {ge::DT_FLOAT, ge::DT_FLOAT16};  // not DT_INT8
class ScaleBy : public OpDef {
public:
    explicit ScaleBy(const char* name) : OpDef(name)
    {
        this->Input("x").ParamType(REQUIRED).DataType(types).Format({ge::FORMAT_ND, ge::FORMAT_ND});
        this->Output("y").ParamType(REQUIRED).DataType({ge::DT_FLOAT, ge::DT_FLOAT16});
        OpAICoreConfig config;
        config.ExtendCfgInfo("opFile.value", "scale_by_apt");
        this->AICore().AddConfig("ascend950", config);
    }
};
}
"""
HOST_STRUCTS = """namespace optiling {
constexpr int64_t HALF_OF_THEM = 2;
constexpr int64_t SPARES = HALF_OF_THEM * 2;
BEGIN_TILING_DATA_DEF(Extent)
TILING_DATA_FIELD_DEF(uint32_t, count);
END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(ScaleByTiling)
TILING_DATA_FIELD_DEF(float, factor);
TILING_DATA_FIELD_DEF_STRUCT(Extent, extent);
TILING_DATA_FIELD_DEF_ARR(int32_t, SPARES,
                          spare);
TILING_DATA_FIELD_DEF(int32_t, usedCoreNum);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(ScaleBy, ScaleByTiling)
}
"""
HELPER = """#pragma once
#include "../inc/flags.h"
template <typename T>
__aicore__ inline void Scale(GM_ADDR x, GM_ADDR y, float factor, uint32_t count)
{
    GlobalTensor<T> from, to;
    from.SetGlobalBuffer((__gm__ T*)x + GetBlockIdx() * count);
    to.SetGlobalBuffer((__gm__ T*)y + GetBlockIdx() * count);
    LocalTensor<T> tile(TPosition::VECCALC, 0, count);
    DataCopy(tile, from, count);
    Sync<HardEvent::MTE2_V>();
    Muls(tile, tile, T(factor), count);
    Sync<HardEvent::V_MTE3>();
    DataCopy(to, tile, count);
    PipeBarrier<PIPE_ALL>();
}
"""
FLAGS = """#include "kernel_operator.h"
using namespace AscendC;
template <HardEvent event> __aicore__ inline void Sync() { SetFlag<event>(0); WaitFlag<event>(0); }
"""
SIGNATURE = (
    "__global__ __aicore__ void scale_by(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)"
)
KERNEL = f"""#include "arch35/scale.h"
#define KEY_NEGATED 20
extern "C" {SIGNATURE}
{{
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GET_TILING_DATA(data, tiling);
    if (TILING_KEY_IS(10)) {{
        Scale<DTYPE_X>(x, y, data.factor, data.extent.count);
    }} else if (TILING_KEY_IS(KEY_NEGATED)) {{
        Scale<DTYPE_X>(x, y, -data.factor + data.spare[3], data.extent.count);
    }}
}}
"""
FILES = {
    "common/inc/op_kernel/flags.h": FLAGS,
    "math/scale_by/op_host/scale_by_def.cpp": DEFINITION,
    "math/scale_by/op_host/arch35/scale_by_tiling.h": HOST_STRUCTS,
    "math/scale_by/op_kernel/arch35/scale.h": HELPER,
    "math/scale_by/op_kernel/scale_by.cpp": "#error this one is for another chip\n",
    "math/scale_by/op_kernel/scale_by_apt.cpp": KERNEL,
}
TILING = {"factor": 3.0, "extent": {"count": 32}}


def write(root, files, encoding="utf-8", newline="\n"):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding=encoding, newline=newline)
    return root


def scale_by(root, kernel=KERNEL, more=(), **saved_as):
    """The operator's folder, with another kernel or further files of its own."""
    own = {"op_kernel/scale_by_apt.cpp": kernel, **dict(more)}
    write(root, FILES | {f"math/scale_by/{name}": text for name, text in own.items()}, **saved_as)
    return root / "math/scale_by"


def with_body(body, before="", template=""):
    return f'#include "arch35/scale.h"\n{before}\n{template} {SIGNATURE}\n{{\n{body}\n}}\n'
