"""The double of `bisheng` for files with host code. It is g++, once the device code is gone.

A kernel's text becomes the "binary" that the double of ACL emulates, and `<<<...>>>` a call of ACL.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
INCLUDE = [f"-I{HERE / 'include'}", f"-I{HERE.parents[1] / 'cxx' / 'include'}"]


def as_cxx(source):
    text = source.read_text(encoding="utf-8")
    include = re.search(r'#include "(.*\.asc)"', text)
    kernel = (source.parent / include[1]).read_text(encoding="utf-8")
    name, parameters = re.search(r"__global__ .*?void (\w+)(\([^)]*\))", kernel).groups()
    header = (
        f'#include "launch_syntax.h"\nvoid {name}{parameters};\nstatic void* Functions[8];\n'
        f'static const char Binary[] = "\\177ELF executable\\n" R"binary({kernel})binary";'
    )
    launch = r'Launch<decltype(\1)>{Functions, Binary, "\1", \2}'
    return re.sub(r"(\w+)<<<(.*)>>>", launch, text).replace(include[0], header)


def main(args):
    """As CMake runs it, to compile one file or to link."""
    sources = [arg for arg in args if arg.endswith(".asc")]
    if sources and args.count("--npu-arch=dav-3510") != 1:
        sys.exit("bisheng: error: the 950 needs --npu-arch=dav-3510, once")
    if spaced := [arg for arg in args if arg.startswith("-mllvm ")]:
        sys.exit(f"bisheng: error: unknown argument: '{spaced[0]}'")
    own = re.compile(r"-mllvm|--?cce-.*|--npu-arch=.*|--asc-.*|--gcc-toolchain=.*|.*\.asc")
    command = ["g++", *(arg for arg in args if not own.fullmatch(arg))]
    command += [*INCLUDE, "-x", "c++", "-"] * bool(sources)
    text = "".join(as_cxx(Path(source)) for source in sources)
    return subprocess.run(command, input=text.encode()).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
