"""The samples for the 950 that call the cube or cross-core flags, as of asc-devkit 82b89a15."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ascend_lang.emulator.conformance import cube_references
from ascend_lang.emulator.conformance.case import Finding, Sample, scripted

_CPP = "01_simd_cpp_api"
_TOOLS = f"{_CPP}/01_utilities"
_MOVES = f"{_CPP}/03_basic_api/00_data_movement"
_COMPUTE = f"{_CPP}/03_basic_api/03_matrix_compute"
_PRACTICES = f"{_CPP}/05_best_practices"
_PORTING = f"{_CPP}/06_compatibility_guide"
_C_MOVES = "02_simd_c_api/03_c_api/00_data_movement"
_C_COMPUTE = "02_simd_c_api/03_c_api/03_matrix_compute"

_AB = "x1_gm:u1, x2_gm:u1"
_HALVES = "x1_gm:f2, x2_gm:f2"
_XY = "input_x:u1, input_y:u1"
_SCALED = "x1_gm:u1, x1_scale_gm:u1, x2_gm:u1, x2_scale_gm:u1"
_PLAIN = f"mmad_custom<256, 64, 256, 128, 128, 64, 256>({_AB}, golden:f2)"
_FUSED = f"mmad_vec_custom<512, 128, 128, 256, 128, 128, 256, 128, 128>({_AB}, golden:f2)"
_ROUNDING = 1e-5  # for sums in another order

# They need the vendor's tensor API or its `Matmul` class, neither of which is emulated.
NOT_EMULATED = (
    f"{_CPP}/00_introduction/02_matrix/matmul_tensor_api",
    f"{_MOVES}/copy_in_tensor_api",
    f"{_MOVES}/copy_out_tensor_api",
    f"{_COMPUTE}/batch_matmul_tensor_api",
    f"{_COMPUTE}/conv2d_forward_tensor_api",
    f"{_COMPUTE}/mmad_tensor_api",
    f"{_PRACTICES}/01_matrix_compute/matmul_mxfp4_tensor_api_high_performance",
    f"{_CPP}/04_advanced_api/00_matmul/matmul_fused_manual",
    f"{_PRACTICES}/03_fusion_compute/quant_group_matmul_high_performance",
    f"{_PORTING}/matmul_s4",
)


def _sample(folder: str, kernel: str, *arguments: str, **more: Any) -> Sample:
    """With the arguments of each scenario. A folder's file has its name, unless it is given."""
    path = folder if folder.endswith(".asc") else f"{folder}/{Path(folder).name}.asc"
    more.setdefault("scenarios", range(1, len(arguments) + 1) if len(arguments) > 1 else (None,))
    more = {"tolerance": _ROUNDING, "option": "-scenarioNum=", **more}
    return scripted(path, *(f"{kernel}({each})" for each in arguments), **more)


def _results(
    types: str, scaled: Sequence[int] = (), scales: str = "u1", ab: str = _AB
) -> list[str]:
    """A, B and a result of each type. In the `scaled` scenarios, a last argument has scales."""
    return [
        f"{ab}, golden:{type_}" + f", {'quant_pre' if n in scaled else '-'}:{scales}" * bool(scaled)
        for n, type_ in enumerate(types.split(), 1)
    ]


def _overrun(lines: Sequence[int], what: str, file: str | None = None) -> Finding:
    return Finding("out-of-bounds", lines, f"{what} more fractals than its tensor holds", file)


def _no_barrier(line: int, file: str | None = None) -> Finding:
    return Finding("race", [line], "adds to a small product with no PipeBarrier<PIPE_M>", file)


def _both_write(*lines: int) -> Finding:
    return Finding("race", lines, "both vector cores write the same data to the same place in L1")


def _late_fill(*lines: int) -> Finding:
    return Finding("race", lines, "takes a fill of L1 for a call of MTE1, and not of MTE2")


SAMPLES = (
    scripted(
        f"{_CPP}/00_introduction/02_matrix/matmul_basic_api/matmul_basic_api.asc", _PLAIN, blocks=2
    ),
    scripted(
        f"{_CPP}/00_introduction/03_fusion_operation/matmul_leakyrelu_basic_api/matmul_leakyrelu_basic_api.asc",
        _FUSED,
        blocks=2,
    ),
    scripted(f"{_TOOLS}/00_printf/simple_printf/printf.asc", _PLAIN, blocks=2),
    scripted(f"{_TOOLS}/01_assert/assert.asc", _PLAIN, blocks=2),
    _sample(
        f"{_TOOLS}/02_dump/cube_buffer_dump",
        "QuantMatmulHifp8",
        "a_gm:u1, b_gm:u1, bias_gm:u1, scale_gm:u1, golden:u2",
        findings=[
            Finding("out-of-bounds", [127, 170], "copies more scales and bias than it has"),
            Finding("race", [127], "uses its scales with no barrier after their copy"),
        ],
    ),
    scripted(f"{_TOOLS}/02_dump/simple_dump/dump.asc", _PLAIN, blocks=2),
    scripted(f"{_TOOLS}/08_simulator/simulator.asc", _FUSED, blocks=2),
    scripted(
        f"{_TOOLS}/09_log/log.asc",
        _PLAIN,
        blocks=2,
        findings=[Finding("assert", [40], "fails an assertion on purpose, to show its log")],
    ),
    _sample(
        f"{_MOVES}/data_copy_gm2l1",
        "<128, 128, 256>",
        *[f"{_AB}, golden:f4, -, -"] * 3,
        f"{_AB}, golden:f4, bias_gm:u1, -",
        f"{_AB}, golden:i1, -, quant_pre:u1",
        outliers=1e-3,
    ),
    _sample(
        f"{_MOVES}/data_copy_l0c2gm",
        "",
        *_results("f2 f2 i1 i1 i1 i1", (2, 4, 6)),
        outliers=1e-3,
        findings=[Finding("race", [265], "uses its scales with no barrier after their copy")],
    ),
    _sample(
        f"{_MOVES}/data_copy_ub2l1",
        "",
        *[f"{_XY}, golden:f4"] * 2,
        option="--scenarioNum",
        findings=[
            _both_write(56, 57, 141),
            Finding("race", [134], "fills its staging buffer again with no flag"),
        ],
    ),
    _sample(
        f"{_COMPUTE}/batch_matmul",
        "batch_matmul_custom<4, 30, 40, 70>",
        f"{_AB}, golden:f4",
        findings=[_overrun([189], "loads")],
    ),
    _sample(
        f"{_COMPUTE}/fixpipe_l0c2gm",
        "<128, 128, 256>",
        *_results("f4 f4 f4 i1 i1 f4 f4", (5,)),
        outliers=1e-3,
    ),
    _sample(
        f"{_COMPUTE}/fixpipe_l0c2l1",
        "fixpipe_l0c2gm<128, 128, 128>",
        f"{_AB}, golden:f2>f4, x3_gm_half:u1, -",
        f"{_AB}, golden:i1>i4, x3_gm_int8:u1, -",
        f"{_AB}, golden:i1>i4, x3_gm_int8:u1, quant_pre:u1",
        f"{_AB}, golden:f2>f4, x3_gm_half:u1, -",
        tolerance=1e-3,
        outliers=1e-3,
    ),
    _sample(
        f"{_COMPUTE}/fixpipe_l0c2ub",
        "<128, 128, 256>",
        *_results("f4 f4 f4 f4"),
        findings=[
            Finding("unpaired-flag", [90], "the second vector core returns without its wait")
        ],
    ),
    _sample(
        f"{_COMPUTE}/load_data_2dmx_l12l0",
        "KernelLoadDataL12L0Load2DMX<40, 50, 70>",
        *[f"{_AB}, x1_scale_gm:u1, x2_scale_gm:u1, golden:f4"] * 6,
        findings=[_overrun([425, 532], "loads"), _late_fill(488, 532, 578)],
    ),
    _sample(
        f"{_COMPUTE}/load_data_2dv2_l12l0",
        "KernelLoadDataL12L0Load2Dv2<40, 50, 70>",
        *_results("i4 i4 f4 f4 f4 f4 i4"),
        findings=[_overrun([314], "loads"), Finding("race", [314], "those loads overlap")],
    ),
    _sample(
        f"{_COMPUTE}/load_data_with_stride",
        "load_data_custom<30, 70, 40>",
        *_results("i4 i4 f4 f4 f4 f4"),
        findings=[_overrun([279], "loads"), _overrun([301], "multiplies")],
    ),
    _sample(
        f"{_COMPUTE}/mmad",
        "mmad_custom<30, 40, 70>",
        f"{_AB}, bias_gm:u1, golden:i4",
        f"{_AB}, -, golden:f4",
        f"{_AB}, bias_gm:u1, golden:f4",
        findings=[_overrun([367], "multiplies"), _no_barrier(374)],
    ),
    _sample(f"{_COMPUTE}/mmad_gemv", "mmad_custom<32, 256>", f"{_AB}, golden:f4"),
    _sample(
        f"{_COMPUTE}/mmad_load3dv2",
        "mmad_custom<30, 70, 40>",
        *_results("f4 f4 f4 f4 i4"),
        findings=[_overrun([289], "loads")],
    ),
    _sample(
        f"{_COMPUTE}/mmad_mx",
        "KernelMmadMXCustom<40, 50, 70>",
        *(f"{_SCALED}, {bias}, golden:f4" for bias in ("-", "bias_gm:u1") * 2),
        findings=[_late_fill(263, 290), _no_barrier(323)],
    ),
    _sample(
        f"{_COMPUTE}/mmad_unitflag",
        "mmad_with_unitflag_custom<128, 256, 512, 8>",
        f"{_AB}, golden:f4",
    ),
    Sample(
        f"{_CPP}/03_basic_api/05_sync_control/cross_core_set_wait_flag/cross_core_set_wait_flag.asc",
        cube_references.cross_core,
        (0, 1, 2),
        findings=[
            Finding(
                "race",
                [137, 192],
                "gives two tensors that are in use the same bytes",
                "cross_core_set_wait_flag.h",
            ),
        ],
    ),
    Sample(
        f"{_PRACTICES}/01_matrix_compute/matmul_basic_api_high_performance/mmad.asc",
        cube_references.matmul,
        (1, 2),
        reduced=cube_references.REDUCED,
    ),
    Sample(
        f"{_PRACTICES}/01_matrix_compute/matmul_mxfp4_basic_api_high_performance/mmad_mx.asc",
        cube_references.scaled_matmul,
        findings=[
            Finding(
                "out-of-bounds",
                [344, 408, 469, 500],
                "gives 4-bit tensors their size in bytes, not in elements",
            )
        ],
        reduced=cube_references.REDUCED,
    ),
    Sample(
        f"{_PRACTICES}/03_fusion_compute/matmul_gelu_high_performance/mmad_gelu.asc",
        cube_references.matmul_gelu,
        (1, 2),
        findings=[
            Finding("reserved-memory", [67], "uses the end of the UB"),
        ],
        reduced=f"{cube_references.REDUCED}, and one tile for each block: with more, the sample "
        "races, as no flag holds a tile back until the vector cores have used the one before",
    ),
    _sample(f"{_PORTING}/data_copy_l1togm", "<64, 128, 128>", f"{_XY}, golden:f4"),
    _sample(
        f"{_PORTING}/fill",
        "<128, 64, 128>",
        f"{_XY}, golden:f4",
        findings=[_late_fill(60, 74, 90)],
    ),
    _sample(
        f"{_PORTING}/pattern_transformation",
        "<64, 64, 64>",
        *[f"{_XY}, golden:f4"] * 2,
        option=None,
    ),
    _sample(f"{_PORTING}/set_loaddata_boundary", "<32, 32, 32>", f"{_XY}, golden:f4"),
    _sample(
        f"{_C_MOVES}/data_copy_gm2l1",
        "",
        *_results("f4 f4 f4 i1", (4,), "u8", _HALVES),
        outliers=1e-3,
    ),
    _sample(
        f"{_C_MOVES}/data_copy_l0c2gm",
        "",
        *_results("f2 f2 i1 i1 i1 i1", (2, 4, 6), "u8"),
        outliers=1e-3,
    ),
    _sample(
        f"{_C_MOVES}/data_copy_ub2l1",
        "",
        *_results("f4 f4", ab=_HALVES),
        findings=[_both_write(89, 90, 99, 100)],
    ),
    _sample(
        f"{_C_COMPUTE}/mmad",
        "mmad_custom",
        f"{_AB}, bias_gm:u1, golden:i4",
        f"{_AB}, -, golden:f4",
        findings=[_overrun([170], "multiplies", "mmad_s1.h"), _no_barrier(130, "mmad_s2.h")],
    ),
    _sample(
        f"{_C_COMPUTE}/mmad_mx",
        "mmad_mx_custom",
        *(f"{_SCALED}, {bias}, golden:f4" for bias in ("-", "bias_gm:u1", "-")),
        findings=[_late_fill(127, 138), _no_barrier(178)],
    ),
)
