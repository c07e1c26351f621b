"""The overlap test's last resort: list where two element accesses land in every iteration."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
from tvm import ir, tirx

from ascend_lang.tir_passes.analysis.accesses import Access
from ascend_lang.tir_passes.analysis.footprints import Extent
from ascend_lang.tir_passes.analysis.integers.affine import Affine
from ascend_lang.tir_passes.analysis.integers.facts import Facts
from ascend_lang.tir_passes.analysis.integers.tabulate import Table, tabulate
from ascend_lang.tir_passes.ir.traverse import collect, same, variables
from ascend_lang.tir_passes.ir.values import known_int

_MOST_LISTED = 1 << 21
_FEWEST_LISTED = 256
_LONG_LOOP = 1 << 12

Varies = Callable[[ir.Var], bool]


def meet_in_some_iteration(
    pair: tuple[Access, Access],
    axes: list[tuple[Extent, Extent]],
    varies: Varies,
    counter: ir.Var | None,
    promised: bool,
) -> bool:
    """Whether they may land on one element, for different values of `counter` if it is given.

    `varies` tells the counters that each access runs through by itself from those that they share.
    `promised` is whether the user has called these iterations independent.
    """
    listable = [found for axis in axes if (found := _listable(pair, axis, varies)) is not None]
    deciding = [
        _deciding_counters(access, [axis[k] for axis in listable], varies, counter)
        for k, access in enumerate(pair)
    ]
    outer = [var for var in pair[0].context.facts.extents if not varies(var)]
    shared = [var for var in outer if var in deciding[0] | deciding[1]]
    listed = []
    for k, access in enumerate(pair):
        own = [loop.loop_var for loop in access.loops if loop.loop_var in deciding[k]]
        tables = _iterations(access, [*shared, *own], _limits(access, pair, counter, promised))
        if tables is None:
            return True
        keys = [tables[var] for var in shared]
        positions = (tabulate(axis[k], tables) for axis in listable)
        keys += [found.astype(np.int32) for found in positions if found is not None]
        listed.append(_columns([k if counter is None else tables[counter], *keys], tables))
    return listed[0].shape[0] != listed[1].shape[0] or _share_a_key(*listed)


def _listable(
    pair: tuple[Access, Access], axis: tuple[Extent, Extent], varies: Varies
) -> tuple[Affine, Affine] | None:
    """The two positions without their common fixed part, if the rest depends only on counters."""
    if axis[0].width != axis[1].width:
        return None
    first, second = axis[0].start, axis[1].start
    equal = first.part(lambda atom: first.terms[atom] == second.terms.get(atom))
    common = equal.part(lambda atom: not any(map(varies, atom.variables)))
    positions = first - common, second - common
    for position, access in zip(positions, pair, strict=True):
        zeros = {var: np.zeros(1, np.int64) for var in access.context.facts.extents}
        if tabulate(position, zeros) is None:
            return None
    return positions


def _deciding_counters(
    access: Access, positions: list[Affine], varies: Varies, counter: ir.Var | None
) -> set[ir.Var]:
    """The counters that decide where the access lands, and whether it happens."""
    facts = access.context.facts
    found = {var for position in positions for var in position.variables}
    found |= set() if counter is None else {counter}
    # Guards and extents only rule iterations out, so those that need a long list are ignored.
    short = {var for var in facts.extents if varies(var) or facts.highest(var) <= _LONG_LOOP}
    for guard in access.guards:
        if (used := set(variables(guard))) <= short:
            found |= used
    for var, extent in reversed(list(facts.extents.items())):
        if var in found and varies(var):
            found |= extent.variables & short
    return found


def _limits(
    access: Access, pair: tuple[Access, Access], counter: ir.Var | None, promised: bool
) -> dict[ir.Var, int]:
    """How far to list the loops of run-time length: up to twice the buffer's size.

    By then, a store in every iteration of `counter` has repeated an element or left the buffer.
    A guard may put that off, and two different indices may meet later. So then only the user's own
    parallel loops are cut short, and they are listed well past the guards' constants.
    """
    counters = {loop.loop_var for loop in access.loops if known_int(loop.extent) is None}
    if not promised:
        is_alike = same(*(list(each.indices) for each in pair))
        counters &= {counter} if is_alike and not access.guards else set()
    elements = math.prod(known_int(size) or _MOST_LISTED for size in access.buffer.shape)
    constants = [abs(int(n)) for each in pair for n in collect(list(each.guards), tirx.IntImm)]
    guarded = [reduce(Facts.assuming, each.guards, each.context.facts) for each in pair]
    starts = {var: [f.extremes(var)[0] for f in guarded if var in f.extents] for var in counters}
    span = max(_FEWEST_LISTED, 2 * elements)
    return {var: max(constants + firsts) + span for var, firsts in starts.items()}


def _iterations(
    access: Access, counters: list[ir.Var], limits: dict[ir.Var, int]
) -> dict[ir.Var, Table] | None:
    """The counters' values in each iteration where the access may happen, unless too many."""
    facts = access.context.facts
    counts = [min(facts.highest(var) + 1, limits.get(var, _MOST_LISTED + 1)) for var in counters]
    if math.prod(counts) > _MOST_LISTED:
        return None
    grids = np.indices(counts).reshape(len(counts), math.prod(counts))
    tables = dict(zip(counters, grids, strict=True))
    happens = np.ones(math.prod(counts), np.bool_)
    for var in counters:
        if (extent := tabulate(facts.extents[var], tables)) is not None:
            happens &= tables[var] < extent
    for guard in access.guards:
        if (holds := tabulate(guard, tables)) is not None:
            happens &= holds
    return {var: table[happens] for var, table in tables.items()}


def _columns(values: list[Table | int], tables: dict[ir.Var, Table]) -> Table:
    count = len(next(iter(tables.values()))) if tables else 1
    return np.stack([np.broadcast_to(np.asarray(value, np.int64), count) for value in values])


def _share_a_key(first: Table, second: Table) -> bool:
    """Whether a column of each agrees in every row but the top one, and differs there."""
    both = np.concatenate([first, second], axis=1)
    if not first.size or not second.size:
        return False
    order = np.lexsort(both)
    both, from_first = both[:, order], order < first.shape[1]
    starts = np.flatnonzero(np.r_[True, (both[1:, 1:] != both[1:, :-1]).any(axis=0)])

    def is_mixed(row: Table) -> Table:
        return np.asarray(np.minimum.reduceat(row, starts) != np.maximum.reduceat(row, starts))

    return bool((is_mixed(from_first) & is_mixed(both[0])).any())
