"""`ascend-lang emit`."""

import argparse
import sys
from pathlib import Path

from ascend_lang.cli.errors import UsageError
from ascend_lang.cli.python_kernels import build_kernel


def execute(options: argparse.Namespace) -> None:
    kernel, taken = build_kernel(options.request, options.target)
    options.request.refuse_unknown(taken, kernel.name)
    if options.list_passes:
        text = "".join(f"{name}\n" for name in kernel.stages)
    elif options.after == "all":
        text = "".join(f"# ---- {name}\n{tir}\n\n" for name, tir in kernel.stages.items())
    elif options.after is None:
        text = kernel.source
    elif options.after in kernel.stages:
        text = kernel.stages[options.after] + "\n"
    else:
        raise UsageError(f"there is no pass {options.after!r}; use {', '.join(kernel.stages)}")
    if options.output is None:
        sys.stdout.buffer.write(text.encode())  # the same bytes in any locale
    else:
        Path(options.output).write_bytes(text.encode())
