"""Users' names and text stay names and text."""

import keyword
import re

import numpy as np
import pytest
from tvm import ir

from ascend_lang.errors import PythonLine
from ascend_lang.templates import literals
from ascend_lang.templates.identifiers import entry_name
from ascend_lang.templates.names import Scopes
from tests.cxx.syntax import assert_valid_cxx
from tests.kernels.cases import kernel, same


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("softmax", "softmax"),
        ("main", "main_kernel"),
        ("exp", "exp_kernel"),
        ("default", "default_kernel"),
        ("Add", "Add_kernel"),
        ("f1", "f1_kernel"),
        ("tmp", "tmp_kernel"),
        ("complex64", "complex64_kernel"),
        ("vector_f32", "vector_f32_kernel"),
        ("vector_f32_kernel", "vector_f32_kernel"),
        ("vector_add", "vector_add"),
        ("__求和", "u6c42u548c"),
        ("_", "v"),
    ],
)
def test_entry_names(name, entry):
    assert entry_name(name) == entry


def test_a_name_is_never_reserved_or_shadowed():
    scopes = Scopes({"SetFlag"})
    wanted = ["x", "x", "SetFlag", "half", "half", "PIPE_V", "size_t", "_x"]
    names = [scopes.declare(ir.Var(name, "int32")) for name in wanted]
    assert names == ["x", "x_2", "SetFlag_2", "half_v", "half_v2", "PIPE_V_v", "size_t_v", "x_3"]
    with scopes.block():
        assert scopes.fresh("i") == "i"
    assert scopes.fresh("i") == "i"


def test_the_short_macros_of_the_vendors_compiler_are_not_names():
    names = ["BLK", "DS", "PK", "ULL", "US"]
    parameters = ", ".join(f"{name}: T.int32" for name in names)
    named = kernel(f"Y: T.Tensor(1, 'int32'), {parameters}", f"Y[0] = {'+'.join(names)}", out=0)
    assert_valid_cxx("".join(f"#define {name} Mode()\n" for name in names) + named.source)
    assert named(BLK=1, DS=2, PK=4, ULL=8, US=16) == 31


def test_strings_are_escaped():
    assert literals.string('a"\\\n??/é1') == r'"a\"\\\n\077\077/\303\2511"'


def test_a_comment_stays_on_its_line():
    comment = literals.origin_comment(PythonLine("a\nb.py", 3, "x = 1  #\u2028 \r C:\\ \\"))
    assert comment == "// a b.py:3 | x = 1  #    C:"


def test_a_variable_may_be_named_after_any_word_of_the_text():
    body = """
        x = T.alloc_shared((8,), "float32")
        T.copy(X, x)
        with T.SimdVF():
            for j in T.Parallel(8):
                x[j] = T.int32(x[j]) + {0}
        with T.SimtVF(32):
            for j in T.Parallel(8):
                x[j] = T.max(x[j], T.float16({0}))
        T.copy(x, Y)
    """
    tensors = "X: T.Tensor((8,)), Y: T.Tensor((8,))"
    plain = kernel(f"{tensors}, p: T.int32", body.format("p"))
    words = {*re.findall(r"\b[A-Za-z_]\w*", plain.source), "NULL", "名", "u540d", "_p", "p_"}
    names = sorted(words - {*keyword.kwlist, "T", "X", "Y", "x", "j", "core"})
    parameters = ", ".join(f"{name}: T.int32" for name in names)
    named = kernel(f"{tensors}, {parameters}", body.format("+".join(names)), out=1)
    assert_valid_cxx(named.source)
    x = np.arange(8, dtype="float32")
    same(named(x, *[1] * len(names)), x + len(names))
