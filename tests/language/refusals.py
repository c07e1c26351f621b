"""Checks on the errors that wrong kernels get."""

from contextlib import contextmanager

import pytest

import ascend_lang as al
import ascend_lang.language as T


@contextmanager
def refused(code, line, *words):
    """The block raises this `KernelError`, on a line that holds `line`, and says `words`."""
    with pytest.raises(al.KernelError) as caught:
        yield
    error = caught.value
    assert error.code == code, error
    assert line in error.text, error
    assert error.file.endswith(".py") and f":{error.line} | {error.text}" in str(error)
    for word in words:
        assert word in "\n".join([error.message, *error.details, error.help or ""]), error


def kernel_running(body, shape=(4, 8), dtype="float32"):
    """A kernel that loads X into `x`, runs `body(X, x, y)`, and stores `y`."""

    @T.prim_func
    def main(X: T.Tensor(shape, dtype), Y: T.Tensor(shape, dtype)):
        with T.Kernel(1):
            x = T.alloc_shared(shape, dtype)
            y = T.alloc_shared(shape, dtype)
            T.copy(X, x)
            T.clear(y)
            body(X, x, y)
            T.copy(y, Y)

    return al.compile(main, out_idx=1)
