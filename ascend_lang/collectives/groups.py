"""Which devices reduce together, and in what order."""

import math
from typing import Any

import numpy as np

from ascend_lang.runtime.mesh import whole_number

Groups = list[list[int]]


def device_groups(
    shape: tuple[int, ...],
    cluster_axis: Any,
    replica_groups: Any,
    channel_handle: Any,
    use_global_device_ids: bool,
) -> Groups:
    """Groups of equal size that hold every device of a mesh once, as StableHLO forms them."""
    devices = np.arange(math.prod(shape)).reshape(shape)
    channel = 0 if channel_handle is None else whole_number(channel_handle, "`channel_handle`")
    if use_global_device_ids and channel <= 0:
        raise ValueError("`use_global_device_ids` needs a `channel_handle` above 0")
    if replica_groups is None:
        if cluster_axis is None:
            return devices.reshape(1, -1).tolist()
        axis = axis_of(cluster_axis, shape, "`cluster_axis`", "a mesh")
        return np.moveaxis(devices, axis, -1).reshape(-1, shape[axis]).tolist()
    if cluster_axis is not None:
        raise ValueError("give `cluster_axis` or `replica_groups`, not both")
    if use_global_device_ids:
        return _table(replica_groups, devices.size, "device")
    table = _table(replica_groups, shape[0], "replica")
    members = devices.reshape(shape[0], -1)[table].transpose(0, 2, 1)  # [row, partition, replica]
    return members.reshape((len(table), -1) if channel > 0 else (-1, len(table[0]))).tolist()


def axis_of(value: Any, shape: tuple[int, ...], name: str, owner: str) -> int:
    """An axis of `shape`, which may count from the end."""
    axis = whole_number(value, name)
    if not -len(shape) <= axis < len(shape):
        raise ValueError(f"{name} is {axis}, but {owner} of shape {shape} has no such axis")
    return axis % len(shape)


def _table(replica_groups: Any, count: int, kind: str) -> Groups:
    try:
        rows = [list(row) for row in replica_groups]
    except TypeError:
        raise ValueError(f"`replica_groups` must be rows of ids, got {replica_groups!r}") from None
    table = [[whole_number(id_, "each id in `replica_groups`") for id_ in row] for row in rows]
    missing = set(range(count))
    for id_ in (id_ for row in table for id_ in row):
        if not 0 <= id_ < count:
            hint = "; for ids of devices, set `use_global_device_ids`" * (kind == "replica")
            raise ValueError(f"`replica_groups` has {id_}, but {kind}s are 0 to {count - 1}{hint}")
        if id_ not in missing:
            raise ValueError(f"`replica_groups` overlap: {kind} {id_} appears twice")
        missing.remove(id_)
    if missing:
        raise ValueError(f"`replica_groups` are incomplete: {kind} {min(missing)} is in no group")
    if len(sizes := sorted({len(row) for row in table})) > 1:
        raise ValueError(f"`replica_groups` must be of one size, but have sizes {sizes}")
    return table
