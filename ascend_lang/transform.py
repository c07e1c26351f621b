"""What kernels import from `tilelang.transform`: the keys of `pass_configs`, as of 0.1.16.

Only `TL_ENABLE_FAST_MATH` has an effect here. The rest are listed so that a misspelling is noticed.
"""

import enum
from collections.abc import Iterable
from typing import Any

from ascend_lang.errors import spelling_hint

__all__ = ["PassConfigKey"]

# These are named by themselves in capitals: `TL_CPU_PARALLEL` is "tl.cpu_parallel".
_REGULAR_KEYS = """
    arith.z3_rlimit cuda.kernels_output_dir tl.ast_print_enable tl.config_index_bitwidth
    tl.cpu_parallel tl.cpu_parallel_min_trip tl.cuda_compiler
    tl.debug_merge_shared_memory_allocations tl.device_compile_flags tl.disable_buffer_init_check
    tl.disable_data_race_check tl.disable_loop_unswitching tl.disable_out_of_bound_warning
    tl.disable_prelower_semantic_check tl.disable_shared_memory_reuse tl.disable_shuffle_elect
    tl.disable_thread_storage_sync tl.disable_tma_lower tl.disable_vectorize_256
    tl.disable_warp_specialized tl.disable_wgmma tl.emit_line_directives
    tl.enable_aggressive_shared_memory_merge tl.enable_async_copy tl.enable_auto_schedule
    tl.enable_auto_warp_specialization tl.enable_dump_ir tl.enable_fast_math
    tl.enable_fp32x2_reduction tl.enable_lower_ldgstg tl.enable_lower_ldgstg_predicated
    tl.enable_reducer_plan_verbose tl.enable_vectorize_planner_verbose tl.force_let_inline
    tl.if_stmt_binding_inline_replayable_binds tl.layout_cost_model tl.layout_visualization_enable
    tl.layout_visualization_formats tl.loop_unswitching_allow_non_trivial_else tl.pass_profile
    tl.pass_profile_threshold_ms tl.ptxas_register_usage_level tl.reducer_force_baseline
    tl.storage_rewrite_detect_inplace
"""
_IRREGULAR_KEYS = {
    "TL_SIMPLIFY": "tl.Simplify",
    "TL_SIMPLIFY_TRANSITIVELY_PROVE_INEQUALITIES": "transitively_prove_inequalities",
    "TL_SIMPLIFY_CONVERT_BOOLEAN_TO_AND_OF_ORS": "convert_boolean_to_and_of_ors",
    "TL_SIMPLIFY_APPLY_CONSTRAINTS_TO_BOOLEAN_BRANCHES": "apply_constraints_to_boolean_branches",
    "TL_SIMPLIFY_PROPAGATE_KNOWNS_TO_PROVE_CONDITIONAL": "propagate_knowns_to_prove_conditional",
    "TL_SIMPLIFY_PROPAGATE_KNOWNS_TO_SIMPLIFY_EXPRESSIONS": (
        "propagate_knowns_to_simplify_expressions"
    ),
    "TL_SIMPLIFY_ENABLE_LET_INLINE": "enable_simplify_let_inline",
    "TL_DISABLE_SAFE_MEMORY_ACCESS": "tl.disable_safe_memory_legalize",
    "TIR_ENABLE_EQUIV_TERMS_IN_CSE": "tir.enable_equiv_terms_in_cse_tir",
    "TIR_DISABLE_CSE": "tirx.disable_cse_tir",
    "TIR_SIMPLIFY": "tirx.Simplify",
    "TIR_DISABLE_STORAGE_REWRITE": "tirx.disable_storage_rewrite",
    "TIR_DISABLE_VECTORIZE": "tirx.disable_vectorize",
    "TIR_USE_ASYNC_COPY": "tirx.use_async_copy",
    "TIR_ENABLE_DEBUG": "tirx.enable_debug",
    "TIR_MERGE_STATIC_SMEM": "tirx.merge_static_smem",
    "TIR_ADD_LOWER_PASS": "tirx.add_lower_pass",
    "TIR_NOALIAS": "tirx.noalias",
    "TL_DUMP_IR_DIR": "tl.dump_ir_path",
}
# tilelang takes these only as strings.
_UNNAMED_KEYS = """
    relax.FuseOps.max_depth relax.backend.use_cuda_graph relax.fallback_device_type
    relax.lift_transform_params.consume_params relax.transform.apply_legalize_ops
    s_tir.HoistExpression s_tir.HoistIfThenElse s_tir.InjectDoubleBuffer s_tir.LoopPartition
    s_tir.instr_siblings s_tir.lwp_disable_func_prof s_tir.lwp_max_depth s_tir.lwp_min_height
    s_tir.reset_start_id testing.immutable_module tirx.RemoveNoOp tirx.UnrollLoop
    tirx.debug_keep_trivial_loop tirx.disable_assert tirx.enable_buffer_level_predication
    tirx.instrument_bound_checkers tirx.instrument_lwp tirx.is_entry_func tirx.ptx_ldg32
    tirx.vtcm_capacity tl.AscendRemoveNoOp tl.UnrollLoop
"""

_NAMED_KEYS = {key.upper().replace(".", "_"): key for key in _REGULAR_KEYS.split()}
_NAMED_KEYS |= _IRREGULAR_KEYS


class _HintingEnumType(enum.EnumType):
    def __getattr__(cls, name: str) -> Any:
        if name in _NAMED_KEYS:
            return cls[name]
        hint = spelling_hint(name.upper(), _NAMED_KEYS, "PassConfigKey.")
        raise AttributeError(f"there is no `PassConfigKey.{name}`{f'; {hint}' if hint else ''}")


class _HintingEnum(enum.StrEnum, metaclass=_HintingEnumType):
    pass


PassConfigKey: Any = _HintingEnum("PassConfigKey", _NAMED_KEYS, module=__name__)  # type: ignore[call-arg]
"""The keys of `pass_configs`. Only `TL_ENABLE_FAST_MATH` has an effect here."""
PassConfigKey.__doc__ = __doc__


def check_keys(keys: Iterable[Any]) -> None:
    """Refuse a key of `pass_configs` that tilelang does not have."""
    known = [*_NAMED_KEYS.values(), *_UNNAMED_KEYS.split()]
    for key in keys:
        if key not in known:
            hint = spelling_hint(str(key).lower(), known)
            raise ValueError(f"`pass_configs` has no key {key!r}{f'; {hint}' if hint else ''}")
