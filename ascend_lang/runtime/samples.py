"""Random inputs for a kernel, where the user gives none."""

from collections.abc import Callable, Mapping
from typing import Any

from ascend_lang import testing
from ascend_lang.host.arrays import Array
from ascend_lang.runtime.signature import KernelSignature


def random_tensor(shape: tuple[int, ...], dtype: Any, seed: int, position: int) -> Array:
    """Integers are small and not negative, since they are often indices or counts."""
    low, high = (0, 7) if "int" in str(dtype) else (None, None)
    return testing.random(shape, dtype, seed=(seed << 16) + position, low=low, high=high)


def random_inputs(
    signature: KernelSignature,
    given: Mapping[str, Any],
    sizes: Mapping[str, Any],
    seed: int = 0,
    draw: Callable[..., Array] = random_tensor,
) -> dict[str, Any]:
    """`given`, with a random tensor or a default for each input that it lacks, in their order."""
    scalars = [param for param in signature.inputs if not param.is_tensor]
    known = {param.name: param.default for param in scalars if param.has_default} | dict(given)
    for param in scalars:
        if param.name not in known:
            raise TypeError(f"{signature} needs a value for `{param.name}`")
    shapes = signature.input_shapes(known, sizes)
    return {
        name: known[name] if name in known else draw(shapes[name], dtype, seed, at)
        for at, (name, (dtype, _)) in enumerate(signature.input_types.items())
    } | known
