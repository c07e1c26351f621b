"""What a kernel is called with."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.regions import block_loop
from ascend_lang.tir_passes.ir.traverse import uses, variables
from ascend_lang.tir_passes.ir.values import INDEX

DIALECT = "ascend.dialect"  # an attribute of functions that our own parser made
_PYTHON_PARAMETERS = "ascend.python_parameters"  # as JSON, which keeps every number exact
ADDRESS_PARAMETERS = "ascend.address_parameters"  # the names of those that are `T.ptr`, if any
_NO_LINE = ir.Span(ir.SourceName("<size>"), 0, 0, 0, 0)  # the span that marks a size


def size_variable(name: str, dtype: str) -> ir.Var:
    """A size, a stride or a count that the launch gives. It is never negative."""
    return ir.Var(name, dtype, _NO_LINE)


NUM_CORES = size_variable("num_cores", INDEX)  # `T.num_cores()`, which every kernel may use
SUB_BLOCK = size_variable("sid", INDEX)  # which of the two vector cores beside a cube core this is


def is_size(var: ir.Var) -> bool:
    return var.span is not None and var.span.same_as(_NO_LINE)


def kernel_name(func: tirx.PrimFunc) -> str:
    return str(func.attrs["global_symbol"])


def with_python_parameters(
    func: tirx.PrimFunc, defaults: Mapping[str, Any], keyword_only: Sequence[str]
) -> tirx.PrimFunc:
    """`func` with what its `def` says about calls."""
    if not defaults and not keyword_only:
        return func
    return func.with_attr(_PYTHON_PARAMETERS, json.dumps([defaults, keyword_only]))


def python_parameters(func: tirx.PrimFunc) -> tuple[dict[str, Any], list[str]]:
    """The defaults by name, and the names that a call must spell out."""
    return tuple(json.loads(func.attrs.get(_PYTHON_PARAMETERS, "[{}, []]")))


def tensor_parameters(func: tirx.PrimFunc) -> list[ir.Var]:
    return [param for param in func.params if tirx.is_buffer_var(param)]


def dynamic_sizes(func: tirx.PrimFunc) -> tuple[ir.Var, ...]:
    """The sizes and strides that a launch takes from its tensors. They are never negative."""
    return _sizes_in(func.params)


def launch_sizes(func: tirx.PrimFunc) -> tuple[ir.Var, ...]:
    """What the entry point takes after its parameters.

    A kernel with one block on each core needs no argument for the number of cores.
    """
    takes_cores = uses_num_cores(func) and not block_loop(func).extent.same_as(NUM_CORES)
    return (*dynamic_sizes(func), *[NUM_CORES] * takes_cores)


def uses_num_cores(func: tirx.PrimFunc) -> bool:
    """Whether a block's code or a tensor's layout does. The number of blocks does not count."""
    return uses([block_loop(func).body, _layouts(func.params)], NUM_CORES)


def _layouts(params: Sequence[ir.Var]) -> list[list[ir.Expr]]:
    return [[*param.shape, *param.strides] for param in params if tirx.is_buffer_var(param)]


@memoised
def _sizes_in(params: Sequence[ir.Var]) -> tuple[ir.Var, ...]:
    given = {*params, NUM_CORES}
    return tuple(size for size in variables(_layouts(params)) if size not in given)
