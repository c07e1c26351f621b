import ctypes
import re
import subprocess

import numpy as np
import pytest

from ascend_lang.cli.main import main
from tests.device.doubles import host_compiler
from tests.device.doubles.runtime import RUNTIME

WARNINGS = ["-Wall", "-Wextra", "-Werror"]


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """The folder of the project `demo`. A shell would take its path apart."""
    folder = tmp_path_factory.mktemp("export")
    (folder / "all.py").write_text("from tests.cli.export.kernels import KERNELS\n")
    output = folder / "my 'ops' 昇腾"
    assert main(["export", f"{folder}/all.py:KERNELS", "--name", "demo", "-o", str(output)]) == 0
    return output


@pytest.fixture(scope="session")
def launchers_file(project, acl_library):
    """The C library, where pip would install it in the Python package."""
    lib, sources = project / "python/demo/lib", [project / "src/launchers.cpp"]
    lib.mkdir()
    for start in project.glob("src/start/*.asc"):
        sources.append(lib / f"{start.stem}.cpp")
        sources[-1].write_text(host_compiler.as_cxx(start), encoding="utf-8")
    command = ["g++", "-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", *WARNINGS]
    command += [*host_compiler.INCLUDE, f"-I{project / 'include'}", *sources, acl_library]
    command += [f"-Wl,-rpath,{acl_library.parent}", "-o", lib / "libdemo_launchers.so"]
    assert subprocess.run(command).returncode == 0
    return lib / "libdemo_launchers.so"


class Launchers:
    """Calls the C library with the types that its header declares."""

    def __init__(self, project, file):
        self.library = ctypes.CDLL(str(file))
        self.library.demo_last_error.restype = ctypes.c_char_p
        header = re.sub("//.*", "", (project / "include/demo_launchers.h").read_text())
        self._statuses = re.findall(r"DEMO_(\w+) =", header)
        for name, parameters in re.findall(r"demo_status (\w+)\(([^)]*\s[^)]*)\)", header):
            getattr(self.library, name).argtypes = [
                ctypes.c_void_p
                if "*" in each
                else getattr(ctypes, "c_" + each.split()[0].removesuffix("_t"))
                for each in parameters.split(",")
            ]

    def __call__(self, name, *args):
        """None for success, or else the status and the message."""
        args = [arg.ctypes.data if isinstance(arg, np.ndarray) else arg for arg in args]
        if status := getattr(self.library, f"demo_{name}")(*args):
            return f"{self._statuses[status]} {self.library.demo_last_error().decode()}"
        return None


def on_device(array, device=0):
    """A copy in a device's memory."""
    array = np.asarray(array)
    _, memory = RUNTIME.allocations[RUNTIME.allocate(device, array.nbytes)]
    copy = np.frombuffer(memory, array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
