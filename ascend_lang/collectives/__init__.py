"""Reductions across the devices of a mesh. Each is a kernel in the dialect."""

from ascend_lang.collectives.attention import reduce_to_root
from ascend_lang.collectives.reductions import all_reduce, reduce_scatter

__all__ = ["all_reduce", "reduce_scatter", "reduce_to_root"]
