"""The samples of the calls on tensors, as of asc-devkit 82b89a15."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ascend_lang.emulator.conformance.case import Case, Expect, Finding, Sample, scripted

_FOLDER = "01_simd_cpp_api/03_basic_api/01_memory_vector_compute"
_UNDERSCORED: dict[str, Any] = {"option": "-scenario_num"}
_HALVES, _FLOATS = "(input_x:f2, golden:f2)", "(input_x:f4, golden:f4)"
_PAIR = "(input_src0:f2, input_src1:f2, golden_dst0:f2, golden_dst1:f2)"
_HALF_ROUNDING = 1e-3  # for sums in another order


def _sample(name: str, *launches: str, kernel: str = "", **more: Any) -> Sample:
    """With several launches, there is a scenario for each."""
    if len(launches) > 1:
        more.setdefault("scenarios", range(1, len(launches) + 1))
    named = ((kernel or f"{name}_custom") + launch for launch in launches)
    return scripted(f"{_FOLDER}/{name}/{name}.asc", *named, **more)


def _leading(sample: Sample, counts: Mapping[int, int]) -> Sample:
    """In these scenarios, the sample's own script checks only so many elements of the result."""

    def case(folder: Path, scenario: int) -> Case:
        whole = sample.case(folder, scenario)
        *inputs, result = whole.arguments
        assert isinstance(result, Expect)
        kept = counts.get(scenario, result.values.size)
        part = replace(result, values=result.values[:kept], kept=kept, pitch=result.values.size)
        return replace(whole, arguments=[*inputs, part])

    return replace(sample, case=case)


TENSOR_SAMPLES = (
    _sample("brcb", _HALVES),
    _sample(
        "cast",
        "<512, 512, 128>(input_x:f2, golden:i4)",
        scenarios=(1,),
        reduced="without scenario 0, which casts to int4b_t",
    ),
    _leading(
        _sample(
            "compare",
            *(
                f"<float, {sizes}, 32>(input_x:f4, input_y:f4, golden:u1)"
                for sizes in ("256, 256", "64, 64", "256, 16", "256, 16")
            ),
            **_UNDERSCORED,
        ),
        {2: 8},
    ),
    _sample("create_vec_index", "<int16_t, 128>(golden:i2)", kernel="testCreateVecIndex"),
    _sample("duplicate", f"<256>{_HALVES}"),
    _sample(
        "element_wise_arithmetic", f"<512, 128>{_HALVES}", kernel="element_wise_arithmetic_kernel"
    ),
    _sample(
        "element_wise_compound_compute",
        *["<512>(input0:f2, input1:f2, golden:f2)"] * 2,
        tolerance=_HALF_ROUNDING,
    ),
    _sample(
        "element_wise_logic",
        *["(input_src0:u2, input_src1:u2, golden:u2)"] * 4,
        kernel="logic_custom",
    ),
    _leading(
        _sample(
            "gather",
            "<uint32_t, 256, 0, 256>(input_x:u4, -, golden:u4)",
            "<uint32_t, 256, 32, 256>(input_x:u4, input_y:u4, golden:u4)",
            "<uint16_t, 128, 128, 128>(input_x:u2, input_y:u4, golden:u2)",
            "<uint16_t, 128, 8, 128>(input_x:u2, input_y:u4, golden:u2)",
            **_UNDERSCORED,
        ),
        {1: 128},
    ),
    _sample("interleave_pair", _PAIR, _PAIR),
    _sample(
        "mrg_sort",
        *(
            f"<{sizes}>(input_x:f4, input_y:u4, golden:u4)"
            for sizes in ("128, 256", "96, 256", "1024, 6144")
        ),
        kernel="vec_mrgsort_kernel",
    ),
    _leading(
        _sample(
            "reduce_computation",
            _HALVES,
            scenarios=(1, 2, 3, 4, 6),
            findings=[
                Finding("uninitialized", [113], "copies out a block that holds only two results")
            ],
            reduced="without scenario 5, which calls GetReduceRepeatSumSpr",
        ),
        {1: 2, 2: 2, 3: 2, 4: 2, 6: 1},
    ),
    _sample(
        "reduce_data_block",
        f"<256, 16>{_HALVES}",
        f"<512, 32>{_HALVES}",
        f"<128, 16>{_FLOATS}",
    ),
    _sample("reduce_pair_elem", _HALVES),
    _sample(
        "reduce_repeat",
        f"<1024, 1, 1024, 8>{_HALVES}",
        f"<1024, 1, 1024, 16>{_HALVES}",
        f"<2048, 1, 2048, 32>{_FLOATS}",
        f"<741, 13, 57, 13>{_FLOATS}",
        tolerance=_HALF_ROUNDING,
    ),
    _sample(
        "select",
        *(
            f"<float, uint8_t, 256, {sizes}>(input_x:f4, input_y:f4, input_sel:u1, golden:f4)"
            for sizes in ("256, 8", "8, 32", "256, 32", "8, 32")
        ),
        **_UNDERSCORED,
    ),
    _sample(
        "transpose",
        *(
            f"<{x}>{_HALVES}"
            for x in ("256, 1, 1, 16, 16", "144, 3, 3, 2, 8", "16384, 2, 32, 16, 16")
        ),
        **_UNDERSCORED,
    ),
)
