"""The scalar side of a kernel: copies, the UB's layout, and the order between pipes."""

from ascend_lang.tir_passes.schedule.copies.emit import lower_copies
from ascend_lang.tir_passes.schedule.copies.staging import stage_copies
from ascend_lang.tir_passes.schedule.flags.insert import insert_flags
from ascend_lang.tir_passes.schedule.footprints import declare_accesses
from ascend_lang.tir_passes.schedule.lifetimes import narrow_lifetimes
from ascend_lang.tir_passes.schedule.plan_ub import plan_ub
from ascend_lang.tir_passes.schedule.row_pitch import choose_row_pitch
from ascend_lang.tir_passes.schedule.scalar_cache import bypass_scalar_cache
from ascend_lang.tir_passes.schedule.scalar_flow import simplify_scalar_flow

__all__ = [
    "bypass_scalar_cache",
    "choose_row_pitch",
    "declare_accesses",
    "insert_flags",
    "lower_copies",
    "narrow_lifetimes",
    "plan_ub",
    "simplify_scalar_flow",
    "stage_copies",
]
