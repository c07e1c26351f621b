"""The error for all that stands between a right kernel and its launch on a device."""

from collections.abc import Sequence
from typing import Any

SET_UP_CANN = "install the CANN toolkit, and `source` its set_env.sh before starting Python"


class DeviceError(RuntimeError):
    """A kernel cannot be built or launched. `code` is stable, and `help` is a remedy."""

    def __init__(
        self, code: str, message: str, *, details: Sequence[str] = (), help: str | None = None
    ) -> None:
        super().__init__(message)
        self.code, self.message, self.details, self.help = code, message, tuple(details), help

    def __str__(self) -> str:
        remedy = [f"help: {self.help}"] if self.help else []
        return "\n  ".join([f"error[{self.code}]: {self.message}", *self.details, *remedy])

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.code, self.message), vars(self)
