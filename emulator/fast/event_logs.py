"""The events of a group, for the cycle model. Rows that did the same things share a log."""

from collections.abc import Sequence

import numpy as np

from ascend_lang.emulator.execution.events import Event, EventLog
from ascend_lang.emulator.fast.rows import Rows
from ascend_lang.emulator.values import Integers


class RowLogs:
    def __init__(self, count: int) -> None:
        self._log_of = np.zeros(count, np.int64)  # by row
        self._logs: list[list[Event]] = [[]]
        self._steps = [0]  # that the rows of each log have run

    def add(self, rows: Rows, events: Sequence[Event], start: int, end: int) -> None:
        """Some rows have run the group's steps from `start` to `end`, and made these events."""
        for part in rows.classes(self._log_of[rows.index]) if rows.count else ():
            self._extend(self._own_log(part.index), events, start, end)

    def add_batch(self, rows: Rows, batch: "RowLogs") -> None:
        """Some rows have run each chunk of a batch, one after another."""
        paths = np.vstack([self._log_of[rows.index], batch._log_of.reshape(-1, rows.count)])
        distinct, labels = np.unique(paths, axis=1, return_inverse=True)
        for path, part in zip(distinct.T.tolist(), rows.classes(labels.ravel()), strict=True):
            number = self._own_log(part.index)
            for chunk in path[1:]:
                self._extend(number, batch._logs[chunk], 0, batch._steps[chunk])

    def by_block(self, blocks: Sequence[int]) -> list[EventLog]:
        logs: dict[int, list[int]] = {}
        for block, number in zip(blocks, self._log_of.tolist(), strict=True):
            logs.setdefault(number, []).append(block)
        return [EventLog(own, self._logs[number]) for number, own in logs.items()]

    def _own_log(self, rows: Integers) -> int:
        """The number of a log that only these rows have. So far, they all have the same one."""
        number = int(self._log_of[rows[0]])
        if np.count_nonzero(self._log_of == number) == len(rows):
            return number
        self._log_of[rows] = len(self._logs)
        self._logs.append(self._logs[number].copy())
        self._steps.append(self._steps[number])
        return len(self._logs) - 1

    def _extend(self, number: int, events: Sequence[Event], start: int, end: int) -> None:
        shift = self._steps[number] - start
        self._logs[number] += [e._replace(steps=e.steps + shift) if shift else e for e in events]
        self._steps[number] = end + shift
