import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


def test_every_package_is_in_the_wheel():
    setuptools = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *module.parent.relative_to(ROOT / folder).parts])
        for package, folder in setuptools["package-dir"].items()
        for module in (ROOT / folder).rglob("*.py")
    }
    assert found == set(setuptools["packages"])


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("from ascend_lang import emulator; emulator.load('')", {"tvm", "tvm_ffi", "jinja2"}),
        ("import ascend_lang.testing", {"tvm", "jinja2", "pytest"}),
        ("import ascend_lang.cli.main", {"tvm", "jinja2", "numpy"}),
        ("import ascend_lang.cli.run, ascend_lang.cli.profile", {"tvm"}),
        ("import ascend_lang.pytest_plugin", {"tvm", "jinja2", "numpy"}),
    ],
)
def test_imports_stay_light(statement, absent):
    script = f"{statement}; import sys; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT).split()
    assert "ascend_lang" in modules
    assert not absent & set(modules)
