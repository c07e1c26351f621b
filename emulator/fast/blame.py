"""Which cores of a group have met its fault. Knowing that spares a search for them."""

from collections.abc import Sequence

import numpy as np

from ascend_lang.emulator.checks.coherence import GmAccess
from ascend_lang.emulator.checks.gm_races import Conflict
from ascend_lang.emulator.checks.undefined import STALE
from ascend_lang.emulator.execution.copies import GmRows, LocalRows, Rows
from ascend_lang.emulator.execution.state import CoreState
from ascend_lang.emulator.faults import Fault
from ascend_lang.emulator.values import Integers


class Culprits:
    def __init__(self) -> None:
        self.core_ids: Sequence[int] = ()
        self.are_sure = False  # each of them has met it, and not just one

    def are_among(self, core_ids: Integers) -> None:
        self.core_ids = self.core_ids or np.unique(core_ids).tolist()

    def are(self, core_ids: Integers) -> None:
        if len(core_ids):
            self.core_ids, self.are_sure = np.unique(core_ids).tolist(), True

    def find_in_copy(self, core: CoreState, fault: Fault, target: Rows, source: Rows) -> None:
        local, other = (target, source) if isinstance(target, LocalRows) else (source, target)
        if not (isinstance(local, LocalRows) and isinstance(other, GmRows)):
            return
        ends = other.starts + other.nest_like(local).extent
        is_bad = (other.starts < other.buffer.start) | (ends > other.buffer.end)
        if fault.code == "uninitialized" and local is source:
            shadow = local.view(core.memories[local.buffer.memory].shadow)
            origins = shadow.reshape(len(shadow), -1).max(axis=1)
            is_bad |= (origins > 0) & (origins < STALE)  # the rest only come from batching trips
        self.are(core.core_ids[is_bad])

    def find_in_race(self, access: GmAccess, earlier: Conflict) -> None:
        """Of two cores that race on GM, the later one reports it."""
        _, _, (starts, rows, row_bytes, pitch), core_ids, _ = access
        offsets = earlier.address - starts
        rivals = core_ids[(offsets >= 0) & (offsets < (rows - 1) * pitch + row_bytes)]
        rivals = rivals[rivals != earlier.core_id]
        self.core_ids = [max(earlier.core_id, int(rivals.min()) if len(rivals) else 0)]
