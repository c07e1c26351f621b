"""Users' names and text stay names and text."""

import pytest
from tvm import ir

from ascend_lang.errors import Location
from ascend_lang.templates import literals
from ascend_lang.templates.names import Scopes, entry_name


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("softmax", "softmax"),
        ("main", "main_kernel"),
        ("exp", "exp_kernel"),
        ("default", "default_kernel"),
        ("Add", "Add_kernel"),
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


def test_strings_are_escaped():
    assert literals.string('a"\\\n??/é1') == r'"a\"\\\n\077\077/\303\2511"'


def test_a_comment_stays_on_its_line():
    comment = literals.origin_comment(Location("a\nb.py", 3, "x = 1  #\u2028 \r C:\\ \\"))
    assert comment == "// a b.py:3 | x = 1  #    C:"
