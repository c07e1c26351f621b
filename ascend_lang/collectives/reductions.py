"""`all_reduce` and `reduce_scatter`: checking a call, and launching its kernel."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from ascend_lang.collectives.groups import Groups, axis_of, device_groups
from ascend_lang.collectives.reduction_kernel import reduction_kernel
from ascend_lang.collectives.shards import Shards, read_only
from ascend_lang.collectives.split import Split
from ascend_lang.hardware.dtypes import ElementType
from ascend_lang.hardware.target import MOST_VECTOR_CORES
from ascend_lang.host.arrays import Array
from ascend_lang.runtime.mesh import (
    Mesh,
    per_device,
    require_apart,
    require_same,
    whole_number,
    writable_like,
    write_back_of,
)

_CORES_PER_LINK = 4
_REDUCE_TYPES = {0: "sum", 1: "mean", 2: "max", 3: "min", 6: "prod"}  # by tt-mlir's numbers


def all_reduce(
    mesh: Mesh,
    shards: Sequence[Any],
    reduce_type: str | int = "sum",
    *,
    cluster_axis: int | None = None,
    replica_groups: Sequence[Sequence[int]] | None = None,
    dim: int | None = None,
    channel_handle: int | None = None,
    use_global_device_ids: bool = False,
    num_links: int | None = None,
) -> list[Any]:
    """Give every member of a group the reduction of the group's shards, folded in group order.

    `dim` and `num_links` say how the data travels, and never change a result.
    """
    tensor = Shards.of(mesh, shards, "shards")
    groups = device_groups(
        mesh.shape, cluster_axis, replica_groups, channel_handle, use_global_device_ids
    )
    axis = None if dim is None else axis_of(dim, tensor.shape, "`dim`", "a shard")
    results = _reduce(mesh, tensor, groups, reduce_type, axis, num_links, scatter=False)
    return tensor.results(results, tensor.shape)


def reduce_scatter(
    mesh: Mesh,
    shards: Sequence[Any],
    scatter_dim: int,
    reduce_type: str | int = "sum",
    *,
    cluster_axis: int | None = None,
    replica_groups: Sequence[Sequence[int]] | None = None,
    channel_handle: int | None = None,
    use_global_device_ids: bool = False,
    num_links: int | None = None,
    out: Sequence[Any] | None = None,
) -> list[Any]:
    """Reduce a group's shards, and give its k-th member the k-th part along `scatter_dim`."""
    tensor = Shards.of(mesh, shards, "shards")
    groups = device_groups(
        mesh.shape, cluster_axis, replica_groups, channel_handle, use_global_device_ids
    )
    members, shape = len(groups[0]), tensor.shape
    axis = axis_of(scatter_dim, shape, "`scatter_dim`", "a shard")
    if shape[axis] % members:
        raise ValueError(
            f"`scatter_dim` has extent {shape[axis]} in shards of shape {shape}, which does not "
            f"divide among the {members} members of a group"
        )
    part_shape = (*shape[:axis], shape[axis] // members, *shape[axis + 1 :])
    given = [] if out is None else per_device(mesh, out, "out")
    targets = [writable_like(each, "out", part_shape, tensor.element.numpy) for each in given]
    require_apart(targets)
    results = _reduce(mesh, tensor, groups, reduce_type, axis, num_links, scatter=True)
    write_back_of(zip(targets, results, strict=False)).apply()
    return given or tensor.results(results, part_shape)


def _reduce(
    mesh: Mesh,
    tensor: Shards,
    groups: Groups,
    reduce_type: Any,
    axis: int | None,
    num_links: Any,
    scatter: bool,
) -> list[Array]:
    """Split the shards along `axis` if that divides evenly, or else as one flat row."""
    element, operation = tensor.element, _operation(reduce_type, tensor.element)
    members, shape = len(groups[0]), tensor.shape
    if axis is not None and shape[axis] % members == 0:
        matrix = math.prod(shape[:axis]), math.prod(shape[axis:])
        split = Split.of_matrix(*matrix, members, element.bytes)
    else:
        matrix, split = (1, math.prod(shape)), Split.of_row(members, element.bytes)
    links = None if num_links is None else whole_number(num_links, "`num_links`", least=1)
    options = {"the groups": groups, "`reduce_type`": operation, "the split": (matrix, split)}
    require_same(mesh, "starting a reduction", {**options, "`num_links`": links})
    cores = links and min(links * _CORES_PER_LINK, MOST_VECTOR_CORES)
    places = {device: (group, k) for group in groups for k, device in enumerate(group)}
    return mesh.launch(
        reduction_kernel(element.name, operation, split, cores, scatter),
        tensor.reshaped(*matrix),
        [read_only(np.array(places[device][0], np.int32)) for device in mesh.local_devices],
        [places[device][1] for device in mesh.local_devices],
    )


def _operation(reduce_type: Any, element: ElementType) -> str:
    is_number = isinstance(reduce_type, numbers.Integral) and not isinstance(reduce_type, bool)
    name = _REDUCE_TYPES.get(reduce_type) if is_number else reduce_type
    if not isinstance(name, str) or name not in _REDUCE_TYPES.values():
        known = ", ".join(f'"{name}" ({number})' for number, name in _REDUCE_TYPES.items())
        raise ValueError(f"`reduce_type` must be one of {known}, got {reduce_type!r}")
    if name == "mean" and not element.is_float:
        raise ValueError(f'"mean" needs floats, but the shards are {element}; convert them first')
    return name
