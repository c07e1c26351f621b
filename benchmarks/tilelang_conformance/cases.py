"""What a case is, and when its results count as agreeing."""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

Pairs = Iterator[tuple[Any, Any]]  # what the kernel gave, and what the reference did

# Relative to the element, plus as much again of the tensor's root mean square.
_TOLERANCES = {torch.float32: 2e-5, torch.bfloat16: 2**-7, torch.float16: 2**-9}
_MOST_TIES = 0.005


@dataclass(frozen=True)
class Case:
    kernel: str
    run: Callable[..., Pairs]
    options: dict[str, Any]

    def __str__(self) -> str:
        options = (f"{k}={str(v).removeprefix('torch.')}" for k, v in self.options.items())
        return f"{self.kernel}({', '.join(options)})"


class Suite(list[Case]):
    def kernel(self, *variants: dict[str, Any]) -> Callable[[Callable[..., Pairs]], None]:
        """Add a function, named after its kernel, once for each set of keyword arguments."""
        return lambda run: self.extend(Case(run.__name__, run, each) for each in variants or [{}])


def theirs(path: str) -> Any:
    """A module of TileKernels."""
    return importlib.import_module(f"tile_kernels.{path}")


def normal(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(*shape).to(dtype)


def check(actual: Any, expected: Any) -> None:
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            check(*pair)
    elif expected is None or actual is None:
        assert actual is expected, "one side has no result"
    elif actual.dtype in (torch.float8_e4m3fn, torch.int8):
        _check_codes(actual, expected)
    elif actual.is_floating_point():
        tolerance, exact = _TOLERANCES[actual.dtype], expected.double()
        scale = float(exact.square().mean().sqrt())
        torch.testing.assert_close(actual.double(), exact, rtol=tolerance, atol=tolerance * scale)
    else:
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def _check_codes(actual: torch.Tensor, expected: torch.Tensor) -> None:
    """fp8, or fp4 in pairs. A value on a midpoint may land on either of its neighbours."""
    codes = [tensor.contiguous().view(torch.uint8).int() for tensor in (actual, expected)]
    if actual.dtype == torch.int8:
        codes = [torch.stack([pairs & 15, pairs >> 4]) for pairs in codes]
    steps = (codes[0] - codes[1]).abs()
    assert steps.max() <= 1, f"codes differ by up to {int(steps.max())} steps"
    assert steps.float().mean() <= _MOST_TIES, f"{steps.float().mean():.1%} of the codes differ"
