"""The tensors of a command: `.npy` files, or random data."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from ascend_lang.cli.errors import UserError
from ascend_lang.host.arrays import Array


def load_tensor(name: str, file: str, dtype: np.dtype[Any] | None) -> Array:
    """A file's array as `dtype`. Floats may round, with a note; integers must be exact."""
    try:
        with open(file, "rb") as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, EOFError, TypeError) as error:
        raise UserError(f"`{name}`: {file} is not a .npy array of numbers ({error})") from error
    if dtype is None or array.dtype == dtype:
        return array
    if array.dtype.kind == "V" and array.itemsize == dtype.itemsize and _is_unknown_to_numpy(dtype):
        return array.view(dtype)  # how numpy saves bfloat16 and fp8
    if array.dtype.kind not in "biuf":  # bools, signed and unsigned integers, and floats
        raise UserError(f"`{name}` must be {dtype}, but {file} holds {array.dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype)
        converts_back = np.array_equal(converted.astype(array.dtype), array, equal_nan=True)
        if converts_back and np.array_equal(converted < 0, array < 0):
            return converted
        overflows = np.isfinite(converted.astype(np.float64)) != np.isfinite(array)
    if dtype.kind in "biu" or overflows.any():
        raise UserError(f"`{name}` must be {dtype}, which cannot hold the {array.dtype} in {file}")
    print(f"note: `{name}` is rounded from {array.dtype} to {dtype}", file=sys.stderr)
    return converted


def save_tensor(path: Path, array: Array) -> None:
    """bfloat16 and fp8 are saved as float32, which holds them exactly and any numpy can read."""
    np.save(path, array.astype(np.float32) if _is_unknown_to_numpy(array.dtype) else array)


def _is_unknown_to_numpy(dtype: np.dtype[Any]) -> bool:
    return dtype.type.__module__ == "ml_dtypes"
