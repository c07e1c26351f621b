"""Finds the file that an `#include` names."""

import re
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

Folders = Iterable[str | PathLike[str]]

# Headers of the toolkit and the system. The emulator declares what device code takes from them,
# so it never reads them from an include folder.
_TOOLKIT = r"""
    (acl|aclnn|adv_api|ascendc|basic_api|c_api|hccl|simt_api|sys|tensor_api|kernel_tiling|reg_compute
        |impl/(dav_\w+|basic_api|adv_api)|torch|torch_npu|pybind11|graph|exe_graph|ATen|c10)/.*
  | (kernel_operator\w*|kernel_\w+_intf|kernel_type|aclrtlaunch_\w+)\.h
  | (acl|cpu_debug_launch|tikicpulib|securec)\.h
  | (assert|float|limits|math|stdbool|stddef|stdint|stdio|stdlib|string|time|unistd)\.h
  | [a-z_]+  # the C++ standard library
"""
# These are the toolkit's too, unless a project has a file of that name.
_LIKELY_TOOLKIT = r"""
    (lib|op_common|platform|register|tiling|toolchain|utils)/.*
  | (kernel_(tiling|tensor|tpipe|common|utils|event|macros|reg|vec|basic|struct|log)|asc_)[\w/]*\.h
"""
_SUPPLIED = re.compile(_TOOLKIT, re.VERBOSE)
_NEEDS_NO_FILE = re.compile(f"{_TOOLKIT}|{_LIKELY_TOOLKIT}", re.VERBOSE)

# Where the headers that operators share lie in a checkout of opbase, and in an installed CANN.
_SHARED_HEADERS = (
    "pkg_inc/op_common",
    "include/op_common",
    "op_common",
    "opp/built-in/op_impl/ai_core/tbe/impl/ops_nn/ascendc/common",
    "opp/built-in/op_impl/ai_core/tbe/impl/ops_math/ascendc/common",
)


class IncludePath:
    """The include folders of one source."""

    def __init__(
        self, folders: Folders = (), installed: Callable[[str], Path | None] | None = None
    ) -> None:
        """`installed` finds a header that is in place only once a build has copied it there."""
        given = checked_folders(folders)
        self.toolkit = next(filter(None, map(_toolkit_at, given)), None)
        self._installed = installed
        self.folders = [
            each
            for folder in given
            for each in (folder, *(folder / part for part in _SHARED_HEADERS))
            if each.is_dir() and not self._is_in_toolkit(each)
        ]

    def _is_in_toolkit(self, folder: Path) -> bool:
        parts = [self.toolkit / "include", self.toolkit / "impl"] if self.toolkit else []
        return any(folder.resolve().is_relative_to(part) for part in parts)

    def find(self, header: str, including: Path | None) -> Path | None:
        """The file of `#include "header"` in `including`, which is None for `<header>`."""
        header = header.replace("\\", "/")
        folders = [including.parent] if including else []
        if not _SUPPLIED.fullmatch(header):
            folders += self.folders
        found = next((folder / header for folder in folders if is_file(folder / header)), None)
        return found or (self._installed(header) if self._installed else None)

    def needs_file(self, header: str) -> bool:
        return not _NEEDS_NO_FILE.fullmatch(header)

    def advice(self, header: str, including: Path | None) -> str:
        """Where a missing header was looked for, and what to do."""
        if header.startswith(("atvoss/", "op_kernel/")):
            return "; it is in the vendor's opbase, so add that checkout, or CANN, with -I"
        if including is None and not self.folders:
            return " for text; load the file by its Path, or give include folders"
        places = [f"beside {including}"] * bool(including)
        places += ["in the include folders"] * bool(self.folders)
        return f" {' or '.join(places)}; add its folder with -I"


def checked_folders(folders: Folders) -> list[Path]:
    listed = [folders] if isinstance(folders, str | PathLike) else folders
    if not isinstance(listed, Iterable):
        raise TypeError(f"include must be a list of folders, not {type(folders).__name__}")
    paths = []
    for folder in listed:
        if not isinstance(folder, str | PathLike):
            raise TypeError(f"include must list folders, but has {folder!r}")
        if not Path(folder).is_dir():
            raise ValueError(f"the include folder {folder} is not a folder")
        paths.append(Path(folder))
    return paths


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except (OSError, ValueError):  # a name that no file can have
        return False


def _toolkit_at(folder: Path) -> Path | None:
    """The root of the Ascend C headers, if the folder is that, part of it, or a CANN around it."""
    folder = folder.resolve()
    inside = [
        parent for parent in folder.parents if _top_part(folder, parent) in ("include", "impl")
    ]
    roots = [folder, *inside, folder / "asc", folder.parent / "asc", *folder.glob("*-linux/asc")]
    return next((root for root in roots if (root / "impl/adv_api/detail").is_dir()), None)


def _top_part(folder: Path, parent: Path) -> str:
    return folder.relative_to(parent).parts[0]
