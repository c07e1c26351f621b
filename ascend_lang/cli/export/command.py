"""The steps of an export. Nothing is written until all its input has been checked."""

import argparse
import shlex
from pathlib import Path

from ascend_lang.cli.export.folder import ProjectFolder
from ascend_lang.cli.export.names import check_kernel_names, project_name
from ascend_lang.cli.export.project import project_files
from ascend_lang.cli.export.selection import kernels_of, requests_in


def execute(options: argparse.Namespace) -> None:
    requests, folder = requests_in(options.words), ProjectFolder(Path(options.output))
    project = project_name(options.name or folder.project, folder.path)
    kernels = [each for request in requests for each in kernels_of(request, options.target)]
    check_kernel_names(project, kernels)
    notes = folder.write(project, project_files(project, [each.kernel for each in kernels]))
    names = ", ".join(each.kernel.name for each in kernels)
    print(
        f"Wrote {folder.path}, with {names}. On a machine with CANN and torch_npu, run:",
        f"  pip install {shlex.quote(str(folder.path.absolute()))}",
        f"`import {project}` then defines torch.ops.{project}. For C, see its README.md.",
        *(f"note: {note}" for note in notes),
        "We have not built an exported project with CANN ourselves.",
        sep="\n",
    )
