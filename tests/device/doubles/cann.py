"""A folder that looks like an installed CANN."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[2]


def compile_acl(output, *flags):
    connect = (
        f"__import__('sys').path.append({str(ROOT)!r}); ".replace("%", "%%")
        + "__import__('tests.device.doubles.runtime', fromlist='.').connect(%p)"
    )
    command = ["g++", "-std=c++17", "-shared", "-fPIC", "-Wl,-soname,libascendcl.so", *flags]
    command += [f"-DCONNECT={json.dumps(connect)}", HERE / "ascendcl.cpp", "-o", output]
    subprocess.run(command, check=True)
    return output


class Cann:
    def __init__(self, home, library):
        """`library` is what `compile_acl` made."""
        self.home = Path(home)
        self.library = self.home / "lib64" / "libascendcl.so"
        self.cache = self.home / "cache"
        for folder in ("bin", "compiler", "lib64", "python"):
            (self.home / folder).mkdir(parents=True)
        for tool in (self.home / "bin" / "bisheng", self.home / "bin" / "ld.lld"):
            tool.write_text(f"#!{sys.executable} -IS\n{(HERE / 'tools.py').read_text()}")
            tool.chmod(0o755)
        (self.home / "compiler" / "version.info").write_text("Version=9.1.0\n")
        shutil.copy(library, self.library)
        (self.home / "python" / "torch_npu.py").write_text(
            "from tests.device.doubles.torch_npu import install\ninstall()\n"
        )

    @property
    def environment(self):
        """What a process needs to find the doubles. It can then `import torch_npu` too."""
        return {
            "ASCEND_HOME_PATH": str(self.home),
            "BISHENG_HOME": str(self.home),
            "LD_LIBRARY_PATH": str(self.library.parent),
            "ASCEND_LANG_CACHE_DIR": str(self.cache),
            "PYTHONPATH": f"{ROOT}:{self.home / 'python'}",
        }

    @property
    def builds(self):
        """The command line of each run of the compiler so far."""
        log = self.home / "calls"
        calls = map(json.loads, log.read_text().splitlines() if log.exists() else [])
        return [call for call in calls if call[0] == "bisheng" and "--version" not in call]
