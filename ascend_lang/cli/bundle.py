"""`ascend-lang bundle`."""

import argparse
import shlex
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from ascend_lang.cli.errors import UserError, arguments_checked
from ascend_lang.cli.python_kernels import kernel_with_arguments
from ascend_lang.cli.rendering import render
from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.hardware.dtypes import ELEMENT_TYPES, ElementType
from ascend_lang.runtime.kernel import internals
from ascend_lang.templates import literals
from ascend_lang.tir_passes.ir.values import element_type

_FILES = ("main.asc", "host.h", "Makefile", "README.md")
_MARK = "Made by `ascend-lang bundle`, layout 1."


def execute(options: argparse.Namespace) -> None:
    folder = Path(options.output)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        makefile = folder / "Makefile"
        if not makefile.is_file() or _MARK.encode() not in makefile.read_bytes():
            raise UserError(f"{folder} already holds something that is not a bundle")
    kernel, arguments = kernel_with_arguments(options.request, options.target, options.seed)
    signature, program = internals(kernel)
    with arguments_checked():
        # Two copies of the arguments: one stays as it is, and the kernel runs on the other.
        before, after = (signature.bind([np.copy(a) for a in arguments.values()]) for _ in range(2))
        if not before.blocks:
            raise UserError("these sizes give no blocks, so there is nothing to launch")
        name, blocks, outputs = kernel.name, after.blocks, after.outputs
        program.launch(name, *after.args, blocks=blocks, outputs=outputs, target=kernel.target)

    (folder / "data").mkdir(parents=True, exist_ok=True)
    values, tensors = list[str](), list[dict[str, Any]]()
    parameters = [*signature.params, *signature.sizes]
    for var, start, end in zip(parameters, before.args, after.args, strict=True):
        element = element_type(var)
        if not isinstance(start, TensorArgument):
            values.append(literals.number(start, element))
            continue
        at = len(tensors)
        (folder / f"data/input{at}.bin").write_bytes(start.copy_as_in_gm().tobytes())
        (folder / f"data/expected{at}.bin").write_bytes(end.copy_as_in_gm().tobytes())
        values.append(f"({element.c_name}*)Tensors[{at}].device")
        count = start.span // element.bytes
        tensors.append({"name": literals.string(var.name), "count": count, **_format(element)})

    context = {
        "mark": _MARK,
        "name": name,
        "blocks": blocks,
        # SIMT code takes whatever UB the launch does not claim as its data cache.
        "ub_bytes": kernel.ub_bytes if "__simt_vf__" in kernel.source else 0,
        "arguments": values,
        "tensors": tensors,
    }
    (folder / "kernel.asc").write_text(kernel.source, encoding="utf-8")
    for file in _FILES:
        (folder / file).write_text(render(f"bundle/{file}", **context), encoding="utf-8")
    print(
        f"Wrote {folder}. On a machine with CANN and an Ascend 950, run:\n"
        f"  make -C {shlex.quote(str(folder))}\n"
        "We have not run a bundle on a device ourselves."
    )


def _format(element: ElementType) -> dict[str, Any]:
    """How the host reads one element. With no exponent, it compares bytes."""
    if not element.is_float or element.name not in ELEMENT_TYPES:
        return {"bytes": element.bytes, "exponent": 0, "has_inf": "false"}
    has_inf = bool(np.isinf(np.array(np.inf).astype(element.numpy)))
    exponent = int(ml_dtypes.finfo(element.numpy).nexp)
    return {"bytes": element.bytes, "exponent": exponent, "has_inf": str(has_inf).lower()}
