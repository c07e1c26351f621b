"""The names of a project and its kernels, which must be valid in C, CMake, Python and torch."""

import keyword
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from ascend_lang.cli.errors import UserError
from ascend_lang.cli.export.selection import Selected
from ascend_lang.templates.identifiers import is_reserved

# Prefixes of C's constants, packages that the project must not hide, and what `torch.ops` has.
_NAMES_OF_OTHERS = """
    acl aclshmem exit hccl
    ascend_lang numpy pip shmem torch torch_npu
    aten atb c10d debugprims export higher_order import_module inductor load_library
    loaded_libraries mkl mkldnn name npu onednn onnx prim prims profiler quantized rngprims sparse
    static_runtime streams symm_mem
"""
_TAKEN_PROJECTS = frozenset(_NAMES_OF_OTHERS.split())
# Attributes of the Python package and of a namespace of `torch.ops`.
_TAKEN_KERNELS = frozenset({"close_mesh", "get_include", "name"})


def project_name(given: str | None, folder: Path) -> str:
    """`given`, or else a name like the folder's."""
    if given is None:
        stem = re.sub(r"[^a-z0-9]+", "_", folder.resolve().name.lower()).lstrip("_0123456789")
        stem = stem[:56].rstrip("_") or "my"
        return f"{stem}_ops" if _is_taken(stem) else stem
    if len(given) > 64 or not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", given):
        raise UserError(
            f"{given!r} cannot name a project. That takes up to 64 lower-case ASCII letters, "
            "digits and inner underscores, and starts with a letter"
        )
    if _is_taken(given):
        raise UserError(f"C++, Python or torch has a `{given}` of its own; try --name {given}_ops")
    return given


def _is_taken(name: str) -> bool:
    is_pythons = keyword.iskeyword(name) or name in sys.stdlib_module_names
    return is_pythons or is_reserved(name) or name in _TAKEN_PROJECTS


def check_kernel_names(project: str, kernels: Sequence[Selected]) -> None:
    remedy = "name it with `as=NAME`, a dict's key or `kernel.with_name`"
    own = {f"{project}_{end}" for end in ("status", "last_error", "vector_cores", "mesh")}
    own |= {f"{project}_mesh_open", f"{project}_mesh_close"}
    own |= {f"{project}_launch_{each.kernel.name}" for each in kernels}
    seen: dict[str, str] = {}
    for kernel, origin in kernels:
        name = kernel.name
        if keyword.iskeyword(name) or name in _TAKEN_KERNELS or name in own:
            raise UserError(f"a project cannot have a kernel called `{name}` ({origin}); {remedy}")
        if (key := name.lower()) in seen:  # some file systems ignore case
            raise UserError(
                f"two kernels are called `{name}`: {seen[key]}, and {origin}; for one, {remedy}"
            )
        seen[key] = origin
