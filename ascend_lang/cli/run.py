"""`ascend-lang run`."""

import argparse
from pathlib import Path

import numpy as np

from ascend_lang.cli.jobs import job_from
from ascend_lang.cli.tensors import save_tensor
from ascend_lang.host.arrays import Array


def execute(options: argparse.Namespace) -> None:
    job = job_from(options)
    written = job.run(mode=options.mode, ignore=options.ignore, stop_at=options.stop_at)
    ignored = f", ignoring {', '.join(options.ignore)}" if options.ignore else ""
    print(f"{job.name}: emulated with no faults{ignored}")
    for name, array in written.items():
        line = f"  {name}: {array.dtype}{list(array.shape)}{_summary(array)}"
        if options.output is not None:
            path = Path(options.output, f"{name}.npy")
            path.parent.mkdir(parents=True, exist_ok=True)
            save_tensor(path, array)
            line += f", saved as {path}"
        print(line)
    if not written:
        print("  no tensor changed")
    elif options.output is None:
        print("Add -o DIR to save these.")


def _summary(array: Array) -> str:
    values = array.astype(np.float64)
    numbers = values[~np.isnan(values)]
    extremes = f", from {numbers.min():.6g} to {numbers.max():.6g}" if numbers.size else ""
    return extremes + (f", {values.size - numbers.size} NaN" if numbers.size < values.size else "")
