"""The samples that use vector functions and need no cube unit, as of asc-devkit 82b89a15.

A comparison is exact unless it has a tolerance.
"""

from typing import Any

from ascend_lang.emulator.conformance import references
from ascend_lang.emulator.conformance.case import Finding, Sample, scripted

_CPP = "01_simd_cpp_api"
_MOVES = f"{_CPP}/03_basic_api/00_data_movement"
_COMPUTE = f"{_CPP}/03_basic_api/02_reg_vector_compute"
_PRACTICES = f"{_CPP}/05_best_practices"
_C = "02_simd_c_api"
_C_MOVES = f"{_C}/03_c_api/00_data_movement"
_C_COMPUTE = f"{_C}/03_c_api/02_reg_vector_compute"
_HYBRID = "05_simd_simt_hybrid/02_best_practices/simd_simt"

_UNARY = "(input_x:f4, golden:f4)"
_BINARY = "(input_x:f4, input_y:f4, golden:f4)"
_SELECT = "(input_x:f4, input_y:f4, input_mask:u1, golden:f4)"
_HALVES = "(input_x:f2, input_y:f2, golden:f2)"
_GATHER = "(input_x:f2, input_y:u2, golden:f2)"
_BLOCK_GATHER = "(input_x:f2, input_y:u4, golden:f2)"
_INTERLEAVE = "(input_x:u2, input_y:u2, golden_dst0:u2, golden_dst1:u2)"
_ROUNDING = 1e-5  # for sums in another order, and for Exp and Div, which may be 1 ulp off
_TWO = (1, 2)


def _overrun(line: int, explanation: str) -> list[Finding]:
    return [Finding("out-of-bounds", [line], explanation)]


def _half_register(line: int) -> list[Finding]:
    return _overrun(line, "stores 128 lanes every 64 elements, so the last store overruns by 128 B")


def _zeroed_first(*lines: int) -> list[Finding]:
    explanation = "stores zeros, then results from another register, with no barrier"
    return [Finding("missing-barrier", lines, explanation)]


def _cpp(name: str, *launches: str, **more: Any) -> Sample:
    return scripted(f"{_COMPUTE}/{name}/{name}.asc", *launches, **more)


def _c(name: str, *launches: str, **more: Any) -> Sample:
    named = (f"{name}_custom{each}" if each[0] in "(_" else each for each in launches)
    return scripted(f"{_C_COMPUTE}/{name}/{name}.asc", *named, **more)


SAMPLES = (
    scripted(
        f"{_CPP}/00_introduction/04_reg_compute/add/add.asc", f"vector_add<16384>{_UNARY}", blocks=4
    ),
    scripted(
        f"{_CPP}/00_introduction/04_reg_compute/gelu/gelu.asc",
        f"gelu_custom<4096>{_UNARY}",
        blocks=2,
        tolerance=_ROUNDING,
    ),
    Sample(f"{_CPP}/01_utilities/00_printf/simd_vf_printf/simd_vf_printf.asc", references.printf),
    scripted(
        f"{_CPP}/01_utilities/02_dump/simd_vf_dump/simd_vf_dump.asc",
        "simd_vf_dump_kernel(x_gm:f4, golden:f4)",
    ),
    Sample(f"{_CPP}/01_utilities/03_clock/clock.asc", references.clock),
    scripted(f"{_MOVES}/reg_auxscalar/auxscalar_reg.asc", _HALVES),
    scripted(f"{_MOVES}/reg_load_gather/gather_ld_reg.asc", _GATHER, _BLOCK_GATHER),
    scripted(
        f"{_MOVES}/reg_load_store_align/ld_st_reg_align.asc",
        f"ld_st_reg_align_kernel{_HALVES}",
        scenarios=range(1, 7),
    ),
    scripted(
        f"{_MOVES}/reg_load_store_mask/ld_st_reg_mask_scenario_1.asc",
        "<uint8_t, 1024>(input:u1, golden:u1)",
        scenarios=(1,),
    ),
    scripted(
        f"{_MOVES}/reg_load_store_mask/ld_st_reg_mask_scenario_2.asc",
        f"<float, 256, 128>{_SELECT}",
        scenarios=(2,),
    ),
    scripted(
        f"{_MOVES}/reg_load_store_unalign/ld_st_reg_unalign.asc",
        f"ld_st_reg_unalign_kernel<float, 1, 1, 1024, 1024>{_UNARY}",
        "ld_st_reg_unalign_kernel<uint16_t, 14, 4, 255, 16>(input_x:u2, golden:u2)",
        blocks=(1, 4),
    ),
    scripted(
        f"{_MOVES}/reg_move/move_reg_scenario_1.asc",
        "<int32_t, 64, 32>(input_cond:i4, golden:u1)",
        scenarios=(1,),
    ),
    scripted(
        f"{_MOVES}/reg_move/move_reg_scenario_2.asc",
        "<float, 256, 32>(input_x:f4, input_y:f4, input_mask:u1/32/128, golden:f4)",
        scenarios=(2,),
    ),
    scripted(f"{_MOVES}/reg_store_scatter/scatter_st_reg.asc", _GATHER),
    _cpp("abs", _UNARY),
    _cpp("arange", "(golden:f4)"),
    _cpp("cast", "(input_x:f2, golden:i4)", "(input_x:f4, golden:i2)"),
    _cpp("compare", _BINARY, _BINARY),
    _cpp(
        "data_relayout", _INTERLEAVE, "(input_x:u4, -, golden:u2, -)", findings=_half_register(122)
    ),
    _cpp("duplicate", "(golden:f4)"),
    _cpp("gather", _GATHER),
    _cpp("histogram", "(input_x:u1, golden:u2)"),
    _cpp("mergemode", _UNARY, tolerance=1e-40),
    _cpp("mul", _BINARY, blocks=4),
    _cpp("muls", _UNARY),
    _cpp("reduce", _UNARY, tolerance=_ROUNDING),
    _cpp("reduce_block", "(input_x:f4, golden:f4/8/64)", tolerance=_ROUNDING),
    _cpp("reduce_pair", "(input_x:f4, golden:f4/32/64)"),
    _cpp("select", _SELECT),
    _cpp("squeeze", _UNARY),
    Sample(f"{_COMPUTE}/subnormal/subnormal.asc", references.subnormal, _TWO),
    _cpp(
        "trait",
        "(input_x:i8, input_y:i8, golden:i8)",
        scenarios=_TWO,
        option=None,
        findings=_overrun(
            60, "stores 64 lanes every 32 elements, so the last store overruns by 256 B"
        ),
    ),
    _cpp("truncate", _UNARY),
    Sample(
        f"{_CPP}/03_basic_api/04_memory_management/tensor_allocation/tensor_allocation.asc",
        references.tensor_allocation,
        range(1, 5),
    ),
    scripted(
        f"{_CPP}/03_basic_api/05_sync_control/reg_sync/reg_sync.asc",
        f"<float, 1024>{_UNARY}",
        scenarios=_TWO,
        tolerance=_ROUNDING,
    ),
    Sample(
        f"{_PRACTICES}/02_reg_compute/gelu_eltwise_high_performance/gelu_eltwise.asc",
        references.gelu_eltwise,
        range(4),
        reduced="64 rows of 8192",
    ),
    Sample(
        f"{_PRACTICES}/02_reg_compute/gelu_high_performance/gelu.asc",
        references.gelu,
        range(3),
        reduced="64 rows of 8192",
    ),
    Sample(
        f"{_PRACTICES}/02_reg_compute/softmax_high_performance/softmax.asc",
        references.softmax,
        range(6),
        findings=[
            Finding(
                "missing-barrier",
                [429, 437, 522, 523, 534, 535, 595, 601, 682, 683, 692, 693],
                "guards a store and its reload with <VEC_LOAD, VEC_STORE>, the reverse order",
            ),
            Finding("reserved-memory", [740], "places a tensor in the last 8 KiB of the UB"),
        ],
    ),
    scripted(
        f"{_PRACTICES}/04_memory_access/bank_conflict_3510/bank_conflict.asc",
        "bank_conflict_kernel(input_x:u4, input_y:f4, golden:f4)",
        scenarios=range(1, 15),
        option="--case",
        tolerance=1e-4,
        step_limit=10**9,
        findings=[
            Finding("race", [134], "scatters to repeated indices", "vf_func.h"),
            Finding(
                "missing-barrier",
                [132],
                "gathers what it has just scattered, with no barrier",
                "vf_func.h",
            ),
        ],
    ),
    Sample(
        f"{_PRACTICES}/04_memory_access/bank_conflict_nd2nz/bank_conflict_nd2nz.asc",
        references.nd2nz,
        _TWO,
        macro="SCENARIO",
        defines={"NPU_ARCH": 3510},
        reduced="2048 x 2048, not 8192 x 8192",
    ),
    Sample(
        f"{_C}/00_introduction/04_reg_base_add_compute/c_api_simd_add/c_api_add.asc",
        references.c_add,
    ),
    Sample(
        f"{_C}/02_features/03_c_api/01_data_movement/00_set_l2_cache_mode/set_l2_cache_mode.asc",
        references.l2_cache_mode,
        range(1, 5),
        reduced="512 x 1024, on 8 blocks",
        findings=[
            Finding(
                "race",
                [125],
                "times loads that all go to one buffer, with no barrier between them",
                "set_l2_cache_mode.h",
            )
        ],
    ),
    scripted(f"{_C_MOVES}/reg_load_gather/reg_load_gather.asc", _GATHER, _BLOCK_GATHER),
    scripted(
        f"{_C_MOVES}/reg_load_store_align/reg_load_store_align.asc",
        _HALVES,
        scenarios=range(1, 7),
        findings=_zeroed_first(51),
    ),
    scripted(
        f"{_C_MOVES}/reg_load_store_mask/reg_load_store_mask.asc",
        "(input:u1, -, -, golden:u1)",
        _SELECT,
        findings=_zeroed_first(48, 49),
    ),
    _c("abs", _UNARY),
    _c("arange", "(golden:f4)"),
    _c("cast", "_s1(input_x:f2, golden:i4)", "_s2(input_x:f4, golden:i2)"),
    _c("compare", f"_s1{_BINARY}", f"_s2{_BINARY}"),
    _c(
        "data_relayout",
        f"interleave_custom{_INTERLEAVE}",
        "pack_custom(input_x:u4, golden:u2)",
        findings=_half_register(105),
    ),
    Sample(f"{_C_COMPUTE}/div/div.asc", references.c_div),
    _c("duplicate", "(golden:f4, 3.14)"),
    _c(
        "gather",
        "(input_x:f2/128/256, input_y:u2, golden:f2/128/256)",
        findings=[
            Finding(
                "out-of-bounds",
                [71, 84],
                "copies 4 bytes for each half, twice the size of its arrays",
            ),
            Finding("race", [72], "so its two loads overlap"),
            Finding("uninitialized", [84], "and half of what it stores was never written"),
        ],
    ),
    _c("histogram", "(input_x:u1, golden:u2)"),
    _c("mergemode", _BINARY),
    _c("mul", _BINARY),
    _c("muls", "(input_x:f4, golden:f4, 2.0)", blocks=8),
    _c(
        "reduce",
        _UNARY,
        tolerance=_ROUNDING,
        findings=_overrun(51, "stores a whole register into an array of 8 floats"),
    ),
    _c("reduce_block", "(input_x:f4, golden:f4/8/64)", tolerance=_ROUNDING),
    _c("reduce_pair", "(input_x:f4, golden:f4/32/64)"),
    _c("select", _SELECT),
    _c(
        "squeeze",
        _UNARY,
        findings=_overrun(
            47, "stores 64 lanes every 16 elements, so the last three stores overrun"
        ),
    ),
    _c("truncate", _UNARY),
    scripted(
        "05_simd_simt_hybrid/00_introduction/simd_simt_gather_and_adds/gather_and_adds.asc",
        "gather_and_adds_kernel(input_x:f4, index:u4, golden:f4, 100000, 8192)",
        blocks=8,
    ),
    Sample(f"{_HYBRID}_grid_dim_config/grid_config.asc", references.grid_config, range(1, 17)),
    Sample(
        f"{_HYBRID}_hash_table_mte_queue/hash_table_mte_queue.asc",
        references.hash_table,
        (0, 1),
        reduced="4096 keys with 16 values each",
    ),
    Sample(
        f"{_HYBRID}_high_performance/floor_mod.asc",
        references.floor_mod,
        range(4),
        reduced="the first of 64 blocks, except in scenario 0",
    ),
    Sample(
        f"{_HYBRID}_integer_fast_div/integer_div.asc",
        references.integer_div,
        (0, 1),
        reduced="128 of 4096 blocks",
    ),
    Sample(f"{_HYBRID}_matrix_transpose/matrix_transpose.asc", references.transpose, range(5)),
)
