"""The keys of `pass_configs` are tilelang's, and a misspelt one is an error."""

import pickle

import pytest

import ascend_lang as al
from ascend_lang.transform import PassConfigKey
from tests.kernels.cases import func

KERNEL = func(
    "X: T.Tensor((64,))",
    """
    x = T.alloc_shared((64,), "float32")
    T.copy(X, x)
    for j in T.Parallel(64):
        x[j] = T.tanh(x[j]) / 3
    T.copy(x, X)
    """,
)


def source(**options):
    return al.compile(KERNEL, **options).source


def test_keys_are_strings_with_tilelangs_values():
    assert PassConfigKey.TL_DISABLE_VECTORIZE_256 == "tl.disable_vectorize_256"
    assert PassConfigKey.TL_DUMP_IR_DIR.value == "tl.dump_ir_path"
    assert pickle.loads(pickle.dumps(PassConfigKey.TIR_NOALIAS)) is PassConfigKey("tirx.noalias")


@pytest.mark.parametrize("fast", [PassConfigKey.TL_ENABLE_FAST_MATH, "tl.enable_fast_math"])
def test_only_fast_math_has_an_effect(fast):
    others = {key: True for key in [*PassConfigKey, "tl.UnrollLoop"] if key != fast}
    assert source(pass_configs=others, precision="default") == source()
    assert source(pass_configs={fast: True}) == source(precision="fast") != source()


@pytest.mark.parametrize("name", ["TL_ENABLE_FASTMATH", "tl_enable_fast_math"])
def test_a_misspelt_name_is_an_error(name):
    with pytest.raises(AttributeError, match=r"did you mean `PassConfigKey\.TL_ENABLE_FAST_MATH`"):
        getattr(PassConfigKey, name)


@pytest.mark.parametrize("key", ["tl.enable_fastmath", "TL_ENABLE_FAST_MATH"])
def test_a_misspelt_string_is_an_error(key):
    for use in (source, al.jit):
        with pytest.raises(ValueError, match=rf"'{key}'; did you mean `tl\.enable_fast_math`"):
            use(pass_configs={key: True})
