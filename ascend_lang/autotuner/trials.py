"""What a search found: the fate of each configuration, and the best kernel."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ascend_lang.runtime.kernel import Kernel
from ascend_lang.templates.environment import Renderer

Config = Mapping[str, Any]
Status = Literal["ok", "unchecked", "does not compile", "faults", "disagrees"]

_render = Renderer(Path(__file__).parent)


@dataclass(frozen=True)
class Trial:
    """One configuration. If it was skipped, `reason` says why.

    An "unchecked" one was only estimated, and was too slow to be worth emulating.
    """

    config: Config
    status: Status = "ok"
    reason: str | None = None
    time_us: float | None = None  # None if it was skipped
    measured: bool = False  # on a device. Otherwise the time is the model's estimate
    bound: str | None = None  # what limits it, in the model

    @property
    def label(self) -> str:
        """The configuration as text, such as `rows=4, stages=2`."""
        return ", ".join(f"{key}={value!r}" for key, value in self.config.items()) or "defaults"

    @property
    def summary(self) -> str:
        """What limits it, or the first line of the reason why it was skipped."""
        if self.reason is None:
            return f"bound by {self.bound}" + " (unchecked)" * (self.status == "unchecked")
        return f"{self.status}: {self.reason.splitlines()[0]}"


class Trials(tuple[Trial, ...]):
    """In the order of the configurations. It prints as a table, and a notebook plots it."""

    @property
    def ranked(self) -> list[Trial]:
        """The fastest first, and those that were skipped last."""
        return sorted(
            self,
            key=lambda trial: (trial.time_us is None, trial.time_us or 0, trial.status != "ok"),
        )

    @property
    def unit(self) -> str:
        """What the times are in, and whether a device measured them."""
        return "measured us" if any(trial.measured for trial in self) else "estimated us"

    def __str__(self) -> str:
        width = max((len(trial.label) for trial in self), default=0)
        rows = [("", self.unit, "")] + [
            (each.label, "-" if each.time_us is None else f"{each.time_us:,.2f}", each.summary)
            for each in self.ranked
        ]
        return "\n".join(f"{a:{width}}  {b:>12}  {c}".rstrip() for a, b, c in rows)

    def _repr_html_(self) -> str:
        slowest = max((trial.time_us or 0 for trial in self), default=0)
        return _render("trials.html", trials=self, slowest=slowest or 1)


class TunedKernel(Kernel):
    """The best kernel of a search, with its `config`, and the `trials` of all configurations."""

    def __init__(self, kernel: Kernel, trials: Trials) -> None:
        super().__init__(kernel._source, kernel._signature, kernel._stages)
        self._trials = trials

    @property
    def trials(self) -> Trials:
        """Each configuration's time, or why it was skipped."""
        return self._trials

    @property
    def config(self) -> dict[str, Any]:
        """The configuration that won."""
        return dict(self._trials.ranked[0].config)

    @property
    def latency(self) -> float:
        """tilelang's spelling of its time, in milliseconds."""
        return (self._trials.ranked[0].time_us or 0) / 1000


class TuningError(ValueError):
    """No configuration can be chosen. `trials` says what happened to each."""

    def __init__(self, problem: str, trials: Trials) -> None:
        super().__init__(problem, trials)
        self.trials = trials

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))
