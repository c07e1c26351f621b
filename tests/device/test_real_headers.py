"""Our binding of ACL and its double, against the vendor's headers in the torch-npu wheel.

    TORCH_NPU=FOLDER pytest -m vendor_headers

FOLDER is the `torch_npu` package, installed or only unpacked.
"""

import ctypes
import os
import re
import subprocess
from pathlib import Path

import pytest

from ascend_lang.device import acl, torch_npu
from tests.device.doubles.cann import compile_acl

pytestmark = pytest.mark.vendor_headers

# What the calling convention sees of a type: "p" and the size behind a pointer, or the kind and
# size of a number. Our binding gives an enum as an int, and an opaque pointer has no size.
CHECKER = """
#include <cstddef>
#include <cstdio>
#include <type_traits>
#include "acl/acl_rt.h"
template <class T> void show() {
    if constexpr (std::is_pointer_v<T>) {
        using To = std::remove_pointer_t<T>;
        printf(" p");
        if constexpr (std::is_scalar_v<To>) printf("%zu", sizeof(To));
    } else {
        printf(" %c%zu", std::is_enum_v<T> || std::is_signed_v<T> ? 'i' : 'u', sizeof(T));
    }
}
template <class R, class... A> void function(const char* name, R (*)(A...)) {
    printf("%s", name), show<R>(), (show<A>(), ...), puts("");
}
#define FUNCTION(name) function(#name, (decltype(&name))nullptr);
#define NUMBER(value) printf("%s %zu\\n", #value, (size_t)(value));
"""


@pytest.fixture(scope="module")
def package():
    if not (folder := os.environ.get("TORCH_NPU")):
        pytest.skip("set TORCH_NPU to the folder of the torch_npu package")
    return Path(folder).absolute()


@pytest.fixture
def include(package):
    return f"-I{package / 'include'}"


def described(kind):
    if kind in (ctypes.c_void_p, ctypes.c_char_p):
        return "p" if kind is ctypes.c_void_p else "p1"
    if hasattr(kind, "contents"):
        return f"p{ctypes.sizeof(kind._type_)}"
    return f"{'i' if kind(-1).value < 0 else 'u'}{ctypes.sizeof(kind)}"


def test_prototypes_constants_and_layouts(include, tmp_path):
    numbers = {name: value for name, value in vars(acl).items() if name.startswith("ACL_")}
    del numbers["ACL_LIBRARY"]
    numbers["ACL_FORMAT_ND"] = torch_npu.ACL_FORMAT_ND
    plain = [f"ACL_FORMAT_{name}" for name in ("NCHW", "NHWC", "ND", "NCDHW")]
    numbers |= zip(plain, sorted(torch_npu.PLAIN_FORMATS), strict=True)
    for name, kind in vars(acl).items():
        if name.startswith("aclrt"):
            numbers[f"sizeof({name})"] = ctypes.sizeof(kind)
            for field, _ in kind._fields_:
                numbers[f"offsetof({name}, {field})"] = getattr(kind, field).offset
                numbers[f"sizeof({name}::{field})"] = getattr(kind, field).size
    lines = {f"NUMBER({name})": f"{name} {value}" for name, value in numbers.items()}
    for name, kinds in acl.PROTOTYPES.items():
        lines[f"FUNCTION({name})"] = " ".join([name, *map(described, kinds)])

    (tmp_path / "check.cpp").write_text(f"{CHECKER}int main() {{ {' '.join(lines)} }}")
    command = ["g++", "-std=c++17", "-w", include, "check.cpp", "-o", "check"]
    subprocess.run(command, cwd=tmp_path, check=True)
    printed = subprocess.check_output([tmp_path / "check"], text=True)
    assert printed.splitlines() == list(lines.values())


def test_the_double_defines_the_functions_that_the_headers_declare(include, tmp_path):
    assert compile_acl(tmp_path / "acl.so", "-DREAL_HEADERS", "-w", include).exists()


def test_torch_npu_itself_uses_the_native_functions_that_we_do(package):
    ours = set(re.findall(r"native\.(\w+)", Path(torch_npu.__file__).read_text()))
    texts = (file.read_text(encoding="utf-8") for file in package.rglob("*.py"))
    theirs = {name for text in texts for name in re.findall(r"\b_npu_\w+", text)}
    assert ours and ours <= theirs
