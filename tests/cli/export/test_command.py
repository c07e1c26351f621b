"""Which kernels an export takes, their names, and what it does to its folder."""

import ast
import json
import subprocess
import tomllib
from pathlib import Path

import pytest

from ascend_lang import emulator
from tests.device.doubles import host_compiler

MORE = """
import ascend_lang as al
import ascend_lang.language as T

def fill(size, value=1):
    @T.prim_func
    def main(Y: T.Tensor((size,), "int32")):
        with T.Kernel(1):
            Y[0] = value
    return main

@al.jit
def first(X, scale: T.float32 = 2.0, at=0):
    n = T.const("n")
    X: T.Tensor((n,), "float32")
    Y = T.empty((1,), "float32")
    with T.Kernel(1):
        Y[0] = X[at] * scale
    return Y

def sizes(most):
    return {f"fill_{n}": fill(n) for n in range(1, most + 1)}

odd = T.dynamic('*/"??/行\\\\')

@T.prim_func
def names(stream: T.Tensor((odd,)), 输入: T.Tensor((1,)), I: T.int32, NULL: T.int32, int: T.bool):
    with T.Kernel(1):
        pass

@T.prim_func
def scale_bits(s: T.float8_e8m0fnu):
    with T.Kernel(1):
        pass

one = al.compile(fill(1))
listed = [one.with_name("a"), one.with_name("b")]
twins, nothing, mixed, bad_key = [one, one], {}, [one, 3], {"a b": one}
edited = one.with_source(one.source.replace("* Y", "* Y, float more"))
"""


@pytest.fixture
def export(cli):
    Path("more.py").write_text(MORE, encoding="utf-8")
    return lambda *words, status=0: cli("export", *words, status=status)


def schemas(folder="out"):
    lines = Path(folder, "README.md").read_text(encoding="utf-8").splitlines()
    return [line.strip() for line in lines if " -> " in line]


def contents(folder="out"):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


def test_every_way_to_name_kernels(export):
    said = export(
        "more.py:fill size=4 more.py:fill size=1 as=small out_idx=0 -o out more.py:sizes most=2",
        "more.py:listed more.py:first n=8 at=3 ascend_lang.library:softmax cols=8",
    )
    assert schemas() == [
        "fill(Tensor(a0!) Y) -> ()",
        "small() -> Tensor",
        *(f"{name}(Tensor(a0!) Y) -> ()" for name in ("fill_1", "fill_2", "a", "b")),
        "first(Tensor X, float scale=2.0) -> Tensor",
        "softmax(Tensor X) -> Tensor",
    ]
    assert list(emulator.load(Path("out/kernels/small.asc")).kernels) == ["small"]
    assert "float32[8]" in Path("out/include/out_launchers.h").read_text()
    assert "pip install" in said.out and "shmem" not in Path("out/CMakeLists.txt").read_text()
    package = ast.parse(Path("out/python/out/__init__.py").read_text())
    imports = [node.names[0].name for node in ast.walk(package) if isinstance(node, ast.Import)]
    assert imports == ["pathlib", "torch", "torch_npu"]


def test_other_commands_take_eager_functions_too(export, cli):
    assert "void first(" in cli("emit more.py:first n=8").out
    assert "needs n=..." in cli("emit more.py:first", status=1).err


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("more.py:fill size=1 more.py:fill size=2", 1, "`fill`: more.py:fill size=1, and more.py"),
        ("more.py:twins", 1, "item 0 of more.py:twins, and item 1"),
        ("more.py:one as=aB more.py:one as=ab", 1, "two kernels are called"),
        ("more.py:one as=lambda", 1, "cannot have a kernel called `lambda`"),
        ("more.py:one as=out_last_error", 1, "cannot have a kernel called"),
        ("more.py:one as=a;b", 1, "cannot name an entry point"),
        ("more.py:bad_key", 1, "'a b' cannot name an entry point"),
        ("more.py:listed as=c", 2, "`as` names one kernel"),
        ("more.py:nothing", 1, "is empty"),
        ("more.py:mixed", 1, "`mixed[1]` gives int"),
        ("more.py:edited", 1, "before its text was edited"),
        ("more.py:scale_bits", 1, "pass it in a tensor"),
        ("more.py:fill", 1, "needs size=..."),
        ("more.py:fill size=1 rows=2", 1, "no use for `rows`; it takes as, out_idx, size"),
        ("more.py:fill size=1 out_idx=5", 1, "out of range"),
        ("more.py:one out_idx=0", 1, "no use for `out_idx`"),
        ("size=1 more.py:fill", 2, "expected FILE.py:NAME"),
        ("more.py:one absent.py:k", 1, "absent.py: No such file"),
        ("more.py:one --name a-b", 1, "cannot name a project"),
        ("more.py:one --name torch", 1, "try --name torch_ops"),
    ],
)
def test_bad_input_writes_nothing(export, words, status, message):
    assert message in export(words, "-o out", status=status).err
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("folder", "name"), [('9 My"$(ops)', "my_ops"), ("json", "json_ops"), ("算子", "my")]
)
def test_the_project_is_named_after_its_folder(export, folder, name):
    export("more.py:one -o", Path(folder))
    assert tomllib.loads(Path(folder, "pyproject.toml").read_text())["project"]["name"] == name


def test_names_stay_text(export):
    export("more.py:names -o out")
    flags = ["-fsyntax-only", "-Wall", "-Werror", "-Iout/include", *host_compiler.INCLUDE]
    header = ["gcc", "-std=c99", "-include", "complex.h", "-xc", "out/include/out_launchers.h"]
    for command in (header, ["g++", "-std=c++17", "out/src/launchers.cpp"]):
        subprocess.run([*command, *flags], check=True)


def test_exporting_again_keeps_the_users_files(export):
    Path("out/.git").mkdir(parents=True)
    export("more.py:sizes most=3 --name mine -o out")
    for name in ("notes.txt", "kernels/fill_3.asc", "pyproject.toml"):
        Path("out", name).write_text("precious")
    unchanged = Path("out/kernels/fill_1.asc").stat().st_mtime_ns
    said = export("more.py:sizes most=1 -o out").out
    assert "kept your changes to pyproject.toml" in said and "kept kernels/fill_3.asc" in said
    assert "import mine" in said and not Path("out/kernels/fill_2.asc").exists()
    assert list(contents().values()).count(b"precious") == 3
    assert Path("out/kernels/fill_1.asc").stat().st_mtime_ns == unchanged

    Path("out/CMakeLists.txt").write_text("precious")
    before = contents()
    said = export("more.py:sizes most=3 -o out", status=1).err
    assert "your changes to CMakeLists.txt, kernels/fill_3.asc" in said and contents() == before


def test_only_an_exported_project_is_written_over(export):
    assert "not an exported project" in export("more.py:one -o .", status=1).err
    assert "not an exported project" in export("more.py:one -o more.py", status=1).err
    export("more.py:one -o out")
    file = Path("out/ascend-lang-export.json")
    manifest = json.loads(file.read_text())
    assert manifest["format"] == 1
    for text, message in [('{"format": 2}', "upgrade"), ("[]", "damaged"), ("{", "damaged")]:
        file.write_text(text)
        assert message in export("more.py:one -o out", status=1).err

    outside = Path("out/README.md").rename("outside.md")
    manifest["files"]["../outside.md"] = manifest["files"]["README.md"]
    file.write_text(json.dumps(manifest))
    export("more.py:one -o out")
    assert outside.exists()
    Path("out/README.md").unlink()
    Path("out/README.md").symlink_to(outside.absolute())
    assert "is a link" in export("more.py:listed -o out", status=1).err
