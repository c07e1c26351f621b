"""The numbers by which an operator's build names element types and formats."""

from typing import Any, NamedTuple

import numpy as np

from ascend_lang.hardware.dtypes import ELEMENT_TYPES


class DataType(NamedTuple):
    name: str  # the macro
    number: int
    dtype: str  # as numpy and the vendor's configuration files spell it
    c_name: str

    @property
    def numpy(self) -> np.dtype[Any] | None:
        """None for a type that only plain bytes can hold."""
        return next((e.numpy for e in ELEMENT_TYPES.values() if e.c_name == self.c_name), None)


DATA_TYPES = (
    DataType("DT_FLOAT", 0, "float32", "float"),
    DataType("DT_FLOAT16", 1, "float16", "half"),
    DataType("DT_INT8", 2, "int8", "int8_t"),
    DataType("DT_INT32", 3, "int32", "int32_t"),
    DataType("DT_UINT8", 4, "uint8", "uint8_t"),
    DataType("DT_INT16", 6, "int16", "int16_t"),
    DataType("DT_UINT16", 7, "uint16", "uint16_t"),
    DataType("DT_UINT32", 8, "uint32", "uint32_t"),
    DataType("DT_INT64", 9, "int64", "int64_t"),
    DataType("DT_UINT64", 10, "uint64", "uint64_t"),
    DataType("DT_DOUBLE", 11, "float64", "double"),
    DataType("DT_BOOL", 12, "bool", "bool"),
    DataType("DT_COMPLEX64", 16, "complex64", "complex64"),
    DataType("DT_COMPLEX128", 17, "complex128", "complex128"),
    DataType("DT_BF16", 27, "bfloat16", "bfloat16_t"),
    DataType("DT_UNDEFINED", 28, "undefined", "void"),
    DataType("DT_INT4", 29, "int4", "int4b_t"),
    DataType("DT_UINT1", 30, "uint1", "uint1b_t"),
    DataType("DT_INT2", 31, "int2", "int2b_t"),
    DataType("DT_COMPLEX32", 33, "complex32", "complex32"),
    DataType("DT_HIFLOAT8", 34, "hifloat8", "hifloat8_t"),
    DataType("DT_FLOAT8_E5M2", 35, "float8_e5m2", "fp8_e5m2_t"),
    DataType("DT_FLOAT8_E4M3FN", 36, "float8_e4m3fn", "fp8_e4m3fn_t"),
    DataType("DT_FLOAT8_E8M0", 37, "float8_e8m0", "fp8_e8m0_t"),
    DataType("DT_FLOAT4_E2M1", 40, "float4_e2m1", "fp4x2_e2m1_t"),
    DataType("DT_FLOAT4_E1M2", 41, "float4_e1m2", "fp4x2_e1m2_t"),
)
FORMATS = {
    "NCHW": 0,
    "NHWC": 1,
    "ND": 2,
    "NC1HWC0": 3,
    "FRACTAL_Z": 4,
    "NC1HWC0_C04": 12,
    "FRACTAL_Z_C04": 13,
    "CHWN": 14,
    "HWCN": 16,
    "NDHWC": 27,
    "FRACTAL_ZZ": 28,
    "FRACTAL_NZ": 29,
    "NCDHW": 30,
    "DHWCN": 31,
    "NDC1HWC0": 32,
    "FRACTAL_Z_3D": 33,
    "NC": 35,
    "NCL": 47,
}


def macro_definitions() -> str:
    numbers = {type_.name: type_.number for type_ in DATA_TYPES}
    numbers |= {f"FORMAT_{name}": number for name, number in FORMATS.items()}
    return "".join(f"#define {name} {number}\n" for name, number in numbers.items())
