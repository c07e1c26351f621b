"""What a kernel is called with."""

from collections.abc import Sequence

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.memoise import memoised
from ascend_lang.tir_passes.ir.traverse import variables

DIALECT = "ascend.dialect"  # an attribute of functions that our own parser made
_NO_LINE = ir.Span(ir.SourceName("<size>"), 0, 0, 0, 0)  # the span that marks a size


def size_variable(name: str, dtype: str) -> ir.Var:
    """A size, a stride or a count that the launch gives. It is never negative."""
    return ir.Var(name, dtype, _NO_LINE)


def is_size(var: ir.Var) -> bool:
    return var.span is not None and var.span.same_as(_NO_LINE)


def kernel_name(func: tirx.PrimFunc) -> str:
    return str(func.attrs["global_symbol"])


def tensor_parameters(func: tirx.PrimFunc) -> list[ir.Var]:
    return [param for param in func.params if tirx.is_buffer_var(param)]


def dynamic_sizes(func: tirx.PrimFunc) -> tuple[ir.Var, ...]:
    """The sizes and strides that a launch takes from its tensors. They are never negative."""
    return _sizes_in(func.params)


@memoised
def _sizes_in(params: Sequence[ir.Var]) -> tuple[ir.Var, ...]:
    declared = set(params)
    layouts = [[*param.shape, *param.strides] for param in params if tirx.is_buffer_var(param)]
    return tuple(size for size in variables(layouts) if size not in declared)
