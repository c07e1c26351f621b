"""Control flow for a group whose rows take different paths, as a warp of a GPU has it.

Only the *active* rows run. The others are *parked* in a list that belongs to a branch, a loop or a
function, and they rejoin where that ends. translate.py writes the calls.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ascend_lang.emulator.fast.bail_out import Split
from ascend_lang.emulator.fast.rows import Diverges, PerRow, RowGroup, Rows, agreed, current, joined
from ascend_lang.emulator.scalars import Result, ScalarValue
from ascend_lang.emulator.values import Array

Parked: TypeAlias = list[tuple[Rows, Any]]  # each with the `settings` that it had


class MaskedGroup(RowGroup):
    steps: int
    settings: Any  # the state that all rows share, and so must agree on when they rejoin

    def __init__(self, count: int) -> None:
        RowGroup.__init__(self, count)
        self.is_masked = False  # some rows are parked
        self.is_live = True  # some are not

    @property
    def effects(self) -> int:
        """A number that grows with each effect that cannot be made twice."""
        raise NotImplementedError

    def activate(self, rows: Rows) -> None:
        self.active = self.everyone if rows.is_all else rows
        self.is_masked, self.is_live = not rows.is_all, rows.count > 0

    def park(self, parked: Parked, staying: Array | None = None) -> None:
        """Park the active rows, except those that are `staying`."""
        if staying is None:
            staying = np.zeros(self.active.count, np.bool_)
        parked.append((self.active.take(~staying), self.settings))
        self.activate(self.active.take(staying))

    def resume(self, parked: Parked) -> None:
        settings = [each for rows, each in parked if rows.count]
        if settings and not self.is_live:
            self.settings = settings[0]
        self._require_settings(settings)
        parts = [self.active.index, *(rows.index for rows, _ in parked)]
        parked.clear()
        self.activate(Rows(np.sort(np.concatenate(parts)), self.active.total))

    def _require_settings(self, others: list[Any]) -> None:
        if others.count(self.settings) < len(others):
            raise Split("cores set a special register to different values")

    def fork(self, condition: ScalarValue) -> tuple[bool, Parked]:
        """Whether any row takes a branch. If only some do, the others are parked."""
        parked: Parked = []
        return self.stays(condition, parked), parked

    def stays(self, condition: ScalarValue, parked: Parked) -> bool:
        """Whether a condition holds on any row. If so, the rows where it does not are parked."""
        if not isinstance(condition := current(condition), PerRow):
            return bool(condition)
        holds = condition.values.astype(np.bool_)
        if 0 < (count := np.count_nonzero(holds)) < len(holds):
            self.park(parked, holds)
        return bool(count)

    def swap(self, parked: Parked) -> None:
        """Go from the first arm of a branch to the second."""
        waiting = [parked.pop()]
        self.park(parked)
        self.resume(waiting)

    def either(
        self, condition: ScalarValue, if_true: Callable[[], Result], if_false: Callable[[], Result]
    ) -> Result:
        """`?:` whose sides may have effects."""
        whole = self.active
        is_taken, parked = self.fork(condition)
        if not parked:
            return if_true() if is_taken else if_false()
        pieces = [(self.active, if_true())]
        self.swap(parked)
        pieces.append((self.active, if_false()))
        self.resume(parked)
        return joined(self, whole, pieces)

    def merged(self, new: Any, old: Any) -> Any:
        """What a variable holds after the active rows have assigned to it."""
        if old is None or not self.is_masked:
            return new
        return joined(self, self.everyone, [(self.everyone, old), (self.active, new)])

    def assign(self, pointer: Any, value: Any) -> None:
        """Assign a scalar, given a `VariablePointer` to it."""
        pointer = agreed(pointer)
        pointer.value = self.merged(value, pointer.value) if self.is_masked else value

    def by_class(self, effect: Callable[..., Result], *operands: Any) -> Result:
        """Make an effect. If it needs a value that differs, make it for each class of rows."""
        steps, effects, whole = self.steps, self.effects, self.active
        try:
            return effect(*operands)
        except Diverges as divergence:
            if self.effects != effects:
                raise
            classes = whole.classes(divergence.labels)
        self.steps, pieces, settings = steps, [], []
        for rows in classes:
            self.activate(rows)
            pieces.append((rows, self.by_class(effect, *operands)))
            settings.append(self.settings)
        self._require_settings(settings)
        self.activate(whole)
        return joined(self, whole, pieces)
