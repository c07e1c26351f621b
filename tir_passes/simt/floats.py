"""To be deleted with its caller: `lower_scalars` now lowers a thread's floats."""

from tvm import tirx

from ascend_lang.tir_passes.options import Precision


def lower_floats(body: tirx.Stmt, precision: Precision) -> tirx.Stmt:
    return body
