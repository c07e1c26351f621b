"""`reduce_to_root`: checking a call, and giving each device its place in the merge tree."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ascend_lang.collectives.merge_kernel import NOBODY, STAT_COLUMNS, UNMERGED, merge_kernel
from ascend_lang.collectives.shards import Shards
from ascend_lang.emulator.arguments import TensorArgument
from ascend_lang.hardware.dtypes import BF16, F16, F32, ElementType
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


@dataclass(frozen=True)
class MergeTree:
    """Which device sends its attention state to which."""

    root: int
    children: dict[int, list[int]]  # of each device, in the order in which it merges them

    @classmethod
    def of(cls, devices: int, root: int, topology: str) -> "MergeTree":
        """A tree of ceil(log2(devices)) rounds, each of which joins adjacent runs of devices."""
        if topology not in ("linear", "ring"):
            raise ValueError(f'`topology` must be "linear" or "ring", got {topology!r}')
        # A ring is cut opposite the root, which keeps the longest hop shortest.
        first = (root - (devices - 1) // 2) % devices if topology == "ring" else 0
        tree = cls(root, {device: [] for device in range(devices)})
        tree._gather([(first + k) % devices for k in range(devices)], root)
        return tree

    def _gather(self, run: Sequence[int], holder: int) -> None:
        if len(run) == 1:
            return
        left, right = run[: (len(run) + 1) // 2], run[(len(run) + 1) // 2 :]
        near, far, sender = (left, right, right[0]) if holder in left else (right, left, left[-1])
        self._gather(near, holder)
        self._gather(far, sender)
        self.children[holder].append(sender)

    def parent(self, device: int) -> int | None:
        return next((p for p, children in self.children.items() if device in children), None)

    def leaf_of(self, device: int) -> int | None:
        """The first child, if it merges nothing itself. Its state can travel as it is."""
        return next((c for c in self.children[device][:1] if not self.children[c]), None)

    def branches_of(self, device: int) -> list[int]:
        """The other children."""
        return [child for child in self.children[device] if child != self.leaf_of(device)]


def reduce_to_root(
    mesh: Mesh,
    l: Sequence[Any],  # noqa: E741
    s: Sequence[Any],
    m: Sequence[Any],
    root_coord: int | Sequence[int],
    *,
    scale_fp32: float = 1.0,
    topology: str = "linear",
    output_tensor: Sequence[Sequence[Any]] | None = None,
    intermediate_tensor: Sequence[Any] | None = None,
) -> tuple[list[Any], list[Any], list[Any]]:
    """Merge the devices' attention states, and divide `l` by `s`.

    `l` holds weighted values, `s` sums of weights, and `m` the largest scores before scaling. Each
    32 columns of `s` and `m` go with an equal block of `l`'s, which their first column scales.
    Gives three lists that hold None except at the root.
    """
    state = [Shards.of(mesh, *named) for named in ((l, "l"), (s, "s"), (m, "m"))]
    rows, blocks, width = _layout(*state)
    tree = MergeTree.of(mesh.size, _device_at(root_coord, mesh.shape), topology)
    if not (isinstance(scale_fp32, numbers.Real) and abs(float(scale_fp32)) <= F32.highest):
        raise ValueError(f"`scale_fp32` must be a finite float32, got {scale_fp32!r}")
    require_same(mesh, "starting a merge", {"the tree": tree, "`scale_fp32`": scale_fp32})
    targets = [] if output_tensor is None else _targets(mesh, output_tensor, state, tree.root)
    element, packed = state[0].element, (rows, blocks, width + 2 * STAT_COLUMNS)
    scratch_type, lent = _intermediate(mesh, intermediate_tensor, state)
    require_apart([*targets, *lent])
    scratch = [tensor.array.reshape(packed).copy() for tensor in lent]

    shapes = [(rows, blocks, columns) for columns in (width, STAT_COLUMNS, STAT_COLUMNS)]
    merged = [[np.zeros(shape, element.numpy) for _ in mesh.local_devices] for shape in shapes]
    mesh.launch(
        merge_kernel(element.name, scratch_type.name, width),
        *(shards.reshaped(*shape) for shards, shape in zip(state, shapes, strict=True)),
        *merged,
        float(scale_fp32),
        *map(list, zip(*(_place(tree, device) for device in mesh.local_devices), strict=True)),
        windows={"intermediate": scratch} if scratch else None,
    )
    copies = list(zip(lent, scratch, strict=True))

    results: list[list[Any]] = [[None] * len(mesh.local_devices) for _ in state]
    if tree.root in mesh.local_devices:
        at = mesh.local_devices.index(tree.root)
        for k, shards in enumerate(state):
            (results[k][at],) = shards.results([merged[k][at]], shards.shape)
            if targets:
                copies.append((targets[k], merged[k][at]))
                results[k][at] = targets[k].argument
    write_back_of(copies).apply()
    return results[0], results[1], results[2]


def _layout(values: Shards, sums: Shards, peaks: Shards) -> tuple[int, int, int]:
    """How many rows and blocks a state has, and how wide a block of `l` is."""
    types = [shards.element for shards in (values, sums, peaks)]
    if types[0] not in (BF16, F16, F32) or len(set(types)) > 1:
        given = ", ".join(map(str, types))
        raise ValueError(f"`l`, `s` and `m` must all be bfloat16, float16 or float32, got {given}")
    shapes = f"`l` is {values.shape}, `s` is {sums.shape} and `m` is {peaks.shape}"
    if len(values.shape) < 2 or sums.shape != peaks.shape or sums.shape[:-1] != values.shape[:-1]:
        raise ValueError(f"a state needs the same rows in all three, and `s` like `m`: {shapes}")
    blocks, rest = divmod(sums.shape[-1], STAT_COLUMNS)
    if rest or not blocks:
        raise ValueError(f"`s` and `m` need {STAT_COLUMNS} columns for each block: {shapes}")
    width, rest = divmod(values.shape[-1], blocks)
    if rest or not width:
        raise ValueError(f"the columns of `l` do not divide into {blocks} block(s): {shapes}")
    return math.prod(values.shape[:-1]), blocks, width


def _device_at(coordinate: Any, shape: tuple[int, ...]) -> int:
    given = coordinate if isinstance(coordinate, tuple | list | np.ndarray) else [coordinate]
    place = tuple(whole_number(index, "each index of `root_coord`") for index in given)
    if len(place) != len(shape) or not all(0 <= i < n for i, n in zip(place, shape, strict=True)):
        raise ValueError(f"`root_coord` {place} is not on a mesh of shape {shape}")
    return int(np.ravel_multi_index(place, shape))


def _place(tree: MergeTree, device: int) -> tuple[int, Array, int, int, int]:
    """The kernel's arguments `leaf`, `Branches`, `branches`, `parent` and `slot`."""
    leaf, branches, parent = tree.leaf_of(device), tree.branches_of(device), tree.parent(device)
    table = np.full(max(len(tree.children).bit_length(), 1), NOBODY, np.int32)
    table[: len(branches)] = branches
    siblings = [] if parent is None else tree.branches_of(parent)
    slot = siblings.index(device) if device in siblings else UNMERGED
    leaf, parent = (NOBODY if other is None else other for other in (leaf, parent))
    return leaf, table, len(branches), parent, slot


def _targets(
    mesh: Mesh, output_tensor: Any, state: Sequence[Shards], root: int
) -> list[TensorArgument]:
    """The root's three output tensors, if it is in this process. Other devices may have None."""
    if not isinstance(output_tensor, tuple | list) or len(output_tensor) != len(state):
        raise ValueError("`output_tensor` must be three lists, for `l`, `s` and `m`")
    targets = []
    for k, shards in enumerate(state):
        name = f"output_tensor[{k}]"
        values = per_device(mesh, output_tensor[k], name)
        for device, value in zip(mesh.local_devices, values, strict=True):
            if value is None and device == root:
                raise ValueError(f"`{name}` has None for the root, device {root}")
            if value is not None:
                target = writable_like(value, name, shards.shape, shards.element.numpy)
                targets += [target] * (device == root)
    return targets


def _intermediate(
    mesh: Mesh, given: Any, state: Sequence[Shards]
) -> tuple[ElementType, list[TensorArgument]]:
    """The type in which a leaf's state arrives, and the caller's arrays for it."""
    element = state[0].element
    if given is None:
        return element, []
    name = "intermediate_tensor"
    scratch = Shards.of(mesh, given, name)
    element = F32 if scratch.element is F32 else element
    shape = (*state[0].shape[:-1], sum(shards.shape[-1] for shards in state))
    return element, [writable_like(value, name, shape, element.numpy) for value in given]
