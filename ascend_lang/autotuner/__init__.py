"""Chooses the fastest configuration of a kernel, among those that are right. See docs/tuning.md."""

from ascend_lang.autotuner.entry import autotune, set_autotune_inputs
from ascend_lang.autotuner.trials import Trial, Trials, TunedKernel, TuningError

__all__ = ["Trial", "Trials", "TunedKernel", "TuningError", "autotune", "set_autotune_inputs"]
