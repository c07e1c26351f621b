"""The one ordered list of passes, and the runner that verifies and reports each stage."""

from collections.abc import Callable
from dataclasses import replace

import tvm
from tvm import tirx

from ascend_lang.errors import KernelError
from ascend_lang.tir_passes.ir.traverse import through_tvm
from ascend_lang.tir_passes.options import Options

Pass = Callable[[tirx.PrimFunc, Options], tirx.PrimFunc]

PASSES: dict[str, Pass] = {}


def lower(func: tirx.PrimFunc, options: Options) -> dict[str, tirx.PrimFunc]:
    """Run every pass. Returns each stage by its pass's name, from "input" to lowered TIR."""
    try:
        return _run_passes(func, options)
    except KernelError as error:
        if error.code != "ub-overflow" or options.pack_rows:
            raise
    return _run_passes(func, replace(options, pack_rows=True))


def _run_passes(func: tirx.PrimFunc, options: Options) -> dict[str, tirx.PrimFunc]:
    stages = {"input": func}
    for name, transform in PASSES.items():
        func = stages[name] = _run_as_tvm_pass(name, transform, func, options)
    return stages


def _run_as_tvm_pass(
    name: str, transform: Pass, func: tirx.PrimFunc, options: Options
) -> tirx.PrimFunc:
    """Go through TVM's pass manager, so that its instruments see our passes too."""

    def run(apply: Callable[[tirx.PrimFunc], tirx.PrimFunc]) -> tirx.PrimFunc:
        tvm_pass = tirx.transform.prim_func_pass(lambda f, _m, _c: apply(f), opt_level=0, name=name)
        return tvm_pass(tvm.IRModule({"kernel": func}))["kernel"]

    return through_tvm(run, lambda current: transform(current, options))
