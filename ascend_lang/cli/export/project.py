"""The text of every file of a project."""

from collections.abc import Sequence

from ascend_lang.cli.export.folder import FORMAT, MANIFEST
from ascend_lang.cli.export.launchers import Launcher
from ascend_lang.cli.export.operators import Operator
from ascend_lang.cli.host_code import formula_type
from ascend_lang.cli.rendering import render
from ascend_lang.device.torch_npu import ACL_FORMAT_ND, PLAIN_FORMATS
from ascend_lang.emulator.mesh.addresses import MAX_DEVICES
from ascend_lang.hardware.installation import FAMILY
from ascend_lang.hardware.programming_model import MAX_BLOCKS
from ascend_lang.hardware.target import MOST_VECTOR_CORES
from ascend_lang.hardware.toolchain import BISHENG_FLAGS
from ascend_lang.runtime.kernel import Kernel
from ascend_lang.templates import literals
from ascend_lang.tir_passes.ir.mesh import FLAG_WORDS_PER_DEVICE, STEPS_PER_LAUNCH

# Programs are compiled against these numbers, so a new status goes at the end.
_STATUSES = {
    "SUCCESS": "The kernel is on the stream, or has no blocks.",
    "BAD_ARGUMENT": "An address, a size or the number of blocks is not possible.",
    "WRONG_CHIP": "The current device is not an Ascend 950.",
    "TOO_FEW_CORES": "The kernel's blocks wait for each other, and would hang on this device.",
    "RUNTIME_ERROR": "A call of ACL failed, or the host is out of memory.",
    "MESH_ERROR": "The mesh cannot be set up, or cannot take this launch.",
}
_ARCHITECTURE = "--npu-arch="  # the vendor's CMake rules add this flag themselves
_BINDING = ("operators.cpp", "registration.h", "call.h", "sizes.h", "signature.h", "symbolic.h")


def project_files(project: str, kernels: Sequence[Kernel]) -> dict[str, str]:
    """Each text by its path in the project."""
    launchers = list(map(Launcher, kernels))
    has_mesh = any(launcher.is_mesh for launcher in launchers)
    (architecture,) = (flag for flag in BISHENG_FLAGS if flag.startswith(_ARCHITECTURE))
    context = {
        "project": project,
        "launchers": launchers,
        "operators": list(map(Operator, launchers)),
        "has_mesh": has_mesh,
        "statuses": _STATUSES,
        "manifest": MANIFEST,
        "format": FORMAT,
        "architecture": architecture.removeprefix(_ARCHITECTURE),
        "flags": [flag for flag in BISHENG_FLAGS if flag != architecture],
        "family": FAMILY,
        "most_cores": MOST_VECTOR_CORES,
        "most_blocks": MAX_BLOCKS,
        "most_devices": MAX_DEVICES,
        "flag_words_per_device": FLAG_WORDS_PER_DEVICE,
        "steps_per_launch": STEPS_PER_LAUNCH,
        "plain_formats": sorted(PLAIN_FORMATS),
        "format_nd": ACL_FORMAT_ND,
        "string": literals.string,
        "formula_type": formula_type,
    }
    sources = ["launchers.cpp", "launch.h", "layouts.h", *["mesh.h"] * has_mesh]
    templates = {
        **{name: name for name in ("README.md", "pyproject.toml", "CMakeLists.txt")},
        f"include/{project}_launchers.h": "launchers.h",
        f"python/{project}/__init__.py": "__init__.py",
        **{f"src/{name}": name for name in sources},
        **{f"src/torch/{name}": name for name in _BINDING},
    }
    files = {path: render(f"export/{name}", **context) for path, name in templates.items()}
    files["src/formulas.h"] = render("formulas.h")
    for launcher in launchers:
        start = render("export/start.asc", project=project, launcher=launcher)
        files[f"kernels/{launcher.name}.asc"] = launcher.source
        files[f"src/start/{launcher.name}.asc"] = start
    return files
