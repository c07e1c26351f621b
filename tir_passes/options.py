"""The choices that one compilation is made under."""

from dataclasses import dataclass
from typing import Literal

Precision = Literal["default", "exact", "fast"]


@dataclass(frozen=True)
class Options:
    precision: Precision = "default"
    optimise: bool = True
    pack_rows: bool = False  # set for a second try, when padded rows overflow the UB
