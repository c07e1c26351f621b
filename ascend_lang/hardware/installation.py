"""Where CANN is installed, and which part is attached."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

ACL_LIBRARY = "libascendcl.so"
FAMILY = "Ascend950"  # how the name of each part that we support starts

_HOME_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")  # CANN's set_env.sh sets both
_USUAL_HOMES = ("/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest")
_QUERY_SECONDS = 60

# A process that has started ACL cannot fork workers that use it, so a child process asks.
_QUERY = """
import ctypes, json, sys
acl = ctypes.CDLL(sys.argv[1])
acl.aclrtGetSocName.restype = ctypes.c_char_p
count, cores, VECTOR_CORE_NUM = ctypes.c_uint32(), ctypes.c_int64(), 201
acl.aclInit(None)
if acl.aclrtGetDeviceCount(ctypes.byref(count)) == 0 and count.value:
    if acl.aclrtGetDeviceInfo(0, VECTOR_CORE_NUM, ctypes.byref(cores)) != 0:
        acl.aclrtSetDevice(0)
        acl.aclrtGetDeviceInfo(0, VECTOR_CORE_NUM, ctypes.byref(cores))
    print("\\npart", json.dumps([acl.aclrtGetSocName().decode(), cores.value]), flush=True)
"""


def cann_homes() -> list[Path]:
    """The folders that the environment names as CANN's, or else the installer's defaults."""
    named = [os.environ[name] for name in _HOME_VARIABLES if os.environ.get(name)]
    return [Path(home).absolute() for home in dict.fromkeys(named or _USUAL_HOMES)]


def acl_library() -> Path | None:
    """The file of ACL, the vendor's runtime."""
    folders = [Path(each) for each in os.environ.get("LD_LIBRARY_PATH", "").split(":") if each]
    folders += [home / below for home in cann_homes() for below in ("lib64", "runtime/lib64")]
    files = (folder.absolute() / ACL_LIBRARY for folder in folders)
    return next(filter(os.path.isfile, files), None)


@functools.cache
def attached_part() -> tuple[str, int] | None:
    """The name and the vector cores of the first device, if there is one and it is a 950."""
    if (library := acl_library()) is None:
        return None
    command = [sys.executable, "-I", "-c", _QUERY, str(library)]
    try:
        child = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_QUERY_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired):
        return None  # a broken driver must not stop the emulator; a launch will report it
    for line in child.stdout.splitlines():  # among ACL's own logs
        if line.startswith(b"part ["):
            name, cores = json.loads(line.removeprefix(b"part"))
            return (name, cores) if name.startswith(FAMILY) and cores > 0 else None
    return None
