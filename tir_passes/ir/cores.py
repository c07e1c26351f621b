"""The cores of one block.

A block of a plain kernel is one vector core. In a kernel that uses the cube, it is a cube core and
the two vector cores beside it, and `cube/cores.py` divides the statements between them.
"""

from typing import Any

from tvm import ir, tirx

from ascend_lang.hardware.programming_model import VECTORS_PER_CUBE
from ascend_lang.tir_passes.ir.calls import attribute, attributes, call, calls_of, op_name, plain
from ascend_lang.tir_passes.ir.ops.cube import cube_ops_in
from ascend_lang.tir_passes.ir.ops.lowered import API
from ascend_lang.tir_passes.ir.signature import SUB_BLOCK
from ascend_lang.tir_passes.ir.traverse import rewrite, uses

CUBE_SIDE, VECTOR_SIDE = "ascend.cube_side", "ascend.vector_side"  # `AttrStmt` keys

# An attribute of a function that uses the cube: how many of a block's vector cores have work.
VECTOR_CORES = "ascend.vector_cores"


def uses_cube(func: tirx.PrimFunc) -> bool:
    """Whether its blocks are cube cores."""
    if VECTOR_CORES in func.attrs or cube_ops_in(func.body) or uses(func.body, SUB_BLOCK):
        return True
    return any(map(is_for_cube, calls_of(func.body, API)))


def vector_cores_of(func: tirx.PrimFunc) -> int | None:
    """None unless the kernel uses the cube."""
    return plain(func.attrs.get(VECTOR_CORES))


def cores_per_block(func: tirx.PrimFunc) -> int:
    """How many of a part's vector cores one block occupies."""
    return VECTORS_PER_CUBE if uses_cube(func) else 1


def for_cube(node: Any) -> Any:
    """`node`, with each call of the vendor's in it marked as one that the cube core makes."""

    def marked(found: ir.Call) -> ir.Call:
        if op_name(found) != API:
            return found
        how = {**attributes(found), "for_cube": True}
        return call(API, found.ty, found.args, found.span, **how)

    return rewrite(node, (ir.Call, marked))


def is_for_cube(node: ir.Call | tirx.Stmt) -> bool:
    found = node.value if isinstance(node, tirx.Evaluate) else node
    return op_name(found) == API and bool(attribute(found, "for_cube"))
