"""Loads an operator's folder: `op_kernel/`, and the `op_host/` that describes it."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path

from ascend_lang.emulator.frontend.preprocess.includes import (
    Folders,
    IncludePath,
    checked_folders,
    is_file,
)
from ascend_lang.emulator.frontend.unit import Build
from ascend_lang.emulator.operators import host_code
from ascend_lang.emulator.operators.definition import (
    CHIP,
    Definition,
    definitions_in,
    type_macros,
)
from ascend_lang.emulator.operators.host_structs import host_structs
from ascend_lang.emulator.program import Program, checked_defines, translation_unit
from ascend_lang.emulator.source import source_text

_SUFFIXES = (".cpp", ".asc", ".cc")
_OPTIONS_TABLE = "scripts/kernel/binary_config/ascendc_config.json"
_SHARED = "common/inc/op_kernel"  # a repository's own headers, which its build installs as `inc`


class Operator:
    """One kernel file of a folder, with its definition."""

    def __init__(self, folder: Path, kernel_file: Path, definition: Definition) -> None:
        self.folder, self.kernel_file, self.definition = folder, kernel_file, definition

    def load(
        self,
        dtypes: object = None,
        include: Folders = (),
        defines: Mapping[str, object] | None = None,
    ) -> Program:
        tensors = self.definition.chosen(dtypes)
        folders = [self.folder / "op_kernel", *checked_folders(include)]
        build = Build(
            IncludePath(folders, self._installed),
            lambda: host_structs(self.definition.name, self._host_files()),
            [tensor.codes for tensor in tensors if not tensor.is_output],
            [tensor.codes for tensor in tensors if tensor.is_output],
            is_operator=True,
            has_auto_sync=self._has_auto_sync(),
        )
        macros = type_macros(tensors) | checked_defines(defines)
        unit = translation_unit(self.kernel_file, macros, build)
        used = unit.expanded_macros().difference(defines or ())
        built_for = {
            position: (tensor.name, dtype)
            for position, tensor in enumerate(tensors if self.definition.combinations else ())
            if f"DTYPE_{tensor.name.upper()}" in used and (dtype := tensor.dtype.numpy) is not None
        }
        return Program(unit, built_for)

    @cached_property
    def _root(self) -> Path:
        """The repository, where operators lie in a folder for each family."""
        around = list(self.folder.resolve().parents[:3]) or [self.folder]
        marked = (path for path in around if (path / _SHARED).is_dir() or (path / "cmake").is_dir())
        return next(marked, around[0])

    def _has_auto_sync(self) -> bool:
        """The build's option, from the operator's CMake or else from the repository's table."""
        if option := _build_options(self.folder).get("AUTO_SYNC"):
            return option.lower() != "false"
        table = self._root / _OPTIONS_TABLE
        text = source_text(table.read_bytes()) if table.is_file() else ""
        row = re.search(
            rf'"name"\s*:\s*"{re.escape(self.definition.name)}"((?:(?!"name").)*)', text, re.DOTALL
        )
        is_off = rf'"auto_sync"\s*:\s*(\{{[^}}]*"{CHIP}"\s*:\s*)?false'
        return not (row and re.search(is_off, row[1]))

    def _sibling(self, name: str) -> Path | None:
        families = [self.folder.resolve().parent, self._root, *sorted(self._root.glob("[!.]*/"))]
        return next((path / name for path in families if (path / name).is_dir()), None)

    def _installed(self, header: str) -> Path | None:
        """A build copies each `op_kernel` to a folder of the operator's name, side by side."""
        match = re.fullmatch(r"(?:\./)?(?:\.\./)+(\w{1,200})/(.+)", header)
        if match is None:
            return None
        name, rest = match.groups()
        folders = [self._root / _SHARED] if name == "inc" else []
        if sibling := self._sibling(name):
            folders += [sibling / "op_kernel", sibling]
        return next((folder / rest for folder in folders if is_file(folder / rest)), None)

    def _host_files(self) -> Iterator[list[Path]]:
        """The operator's own host code, and then that of the operators which it includes."""
        own = host_code.files_in(self.folder / "op_host")
        yield own
        text = "\n".join([*map(host_code.read_code, own), _cmake_text(self.folder)])
        paths = re.findall(r'#\s*include\s*"([^"\n]+)"|DEPENDENCIES([\w\s]+)', text)
        names = dict.fromkeys(re.findall(r"\b[a-z]\w{0,200}", " ".join(map(" ".join, paths))))
        for sibling in filter(None, map(self._sibling, names)):
            if (sibling / "op_host").is_dir() and not sibling.samefile(self.folder):
                yield host_code.files_in(sibling / "op_host")


def load_operator(
    folder: str | PathLike[str],
    dtypes: object = None,
    include: Folders = (),
    *,
    defines: Mapping[str, object] | None = None,
) -> Program:
    """Load the 950's kernel of an operator in the vendor's layout, as its build would see it.

    `dtypes` picks one of the declared combinations of types: it is the type of the first input, or
    a dict of types by tensor name. Where a folder holds several operators, give a kernel's file.
    """
    if not isinstance(folder, str | PathLike):
        raise TypeError(f"folder must be a path, not {type(folder).__name__}")
    return only_operator_at(Path(folder)).load(dtypes, include, defines)


def only_operator_at(folder: Path) -> Operator:
    first, *others = operators_at(folder)
    if others:
        files = ", ".join(str(operator.kernel_file) for operator in (first, *others))
        raise ValueError(f"{folder} holds several operators; give one of {files}")
    return first


def folder_of(path: Path) -> Path | None:
    """The operator's folder, for that folder, its `op_kernel`, or a file in there."""
    if (path / "op_kernel").is_dir():
        return path
    inside = path if "op_kernel" in path.parts else path.resolve()
    return next((p.parent for p in (inside, *inside.parents[:2]) if p.name == "op_kernel"), None)


def operators_at(path: Path) -> list[Operator]:
    """The operators of a folder, or the one whose kernel is this file."""
    path.stat()  # raises if it is missing
    if (folder := folder_of(path)) is None:
        raise ValueError(f"{path} is not an operator's folder: it has no op_kernel folder")
    host = folder / "op_host"
    definitions = definitions_in(host, host_code.files_in(host)) or [Definition()]
    files = [_kernel_file(folder, each, is_alone=len(definitions) == 1) for each in definitions]
    pairs = list(zip(files, definitions, strict=True))
    if path.is_file():
        own = (each for file, each in pairs if len(pairs) == 1 or (file and file.samefile(path)))
        return [Operator(folder, path, next(own, Definition()))]
    if not any(files):
        pairs = [(file, definitions[0]) for file in _kernel_files(folder / "op_kernel")]
    if not pairs:
        raise ValueError(f"{folder / 'op_kernel'} has no file that defines a kernel")
    return [Operator(folder, file, definition) for file, definition in pairs if file]


def _kernel_file(folder: Path, definition: Definition, is_alone: bool) -> Path | None:
    """The build's own choice, or else the file with one of the usual names."""
    snake_case = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", definition.name).lower()
    stems = [definition.kernel_file, snake_case, folder.resolve().name if is_alone else None]
    names = [
        f"{form.format(stem)}{suffix}"
        for stem in filter(None, stems)
        for form in ("arch35/{}", "{}_apt", "{}", "{0}/{0}", "{0}/{0}_kernel", "{}_kernel")
        for suffix in _SUFFIXES
    ]
    if is_alone and (source := _build_options(folder).get("KERNEL_SRC")):
        names.insert(0, source)
    return next(filter(is_file, (folder / "op_kernel" / name for name in names)), None)


def _kernel_files(kernels: Path) -> list[Path]:
    files = [path for path in host_code.files_in(kernels) if path.suffix in _SUFFIXES]
    return [path for path in files if "__global__" in host_code.read_code(path)]


def _cmake_text(folder: Path) -> str:
    files = (folder / part / "CMakeLists.txt" for part in ("", "op_kernel", "op_host"))
    text = "\n".join(source_text(path.read_bytes()) for path in files if path.is_file())
    return re.sub(r"#.*", "", text)


def _build_options(folder: Path) -> dict[str, str]:
    """The first value of each option in the `add_kernel_sources` that names the 950."""
    for options in re.findall(r"add_kernel_sources\s*\(([^()]*)\)", _cmake_text(folder)):
        if CHIP in options:
            return dict(re.findall(r'\b([A-Z_]+)\s+"?([^\s"]+)', options))
    return {}
