"""What a kernel is called with."""

from tvm import ir, tirx

from ascend_lang.tir_passes.ir.traverse import variables

DIALECT = "ascend.dialect"  # an attribute of functions that our own parser made


def kernel_name(func: tirx.PrimFunc) -> str:
    return str(func.attrs["global_symbol"])


def tensor_parameters(func: tirx.PrimFunc) -> list[ir.Var]:
    return [param for param in func.params if tirx.is_buffer_var(param)]


def dynamic_sizes(func: tirx.PrimFunc) -> list[ir.Var]:
    """The sizes and strides that a launch takes from its tensors. They are never negative."""
    declared = set(func.params)
    layouts = [[*tensor.shape, *tensor.strides] for tensor in tensor_parameters(func)]
    return [size for size in variables(layouts) if size not in declared]
