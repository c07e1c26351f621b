"""The choices that one compilation is made under."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from tvm import tirx

from ascend_lang.hardware.target import Target

Precision = Literal["default", "exact", "fast"]


@dataclass(frozen=True)
class Options:
    precision: Precision = "default"
    optimise: bool = True
    target: Target = field(default_factory=Target)
    pack_rows: bool = False  # set for a second try, when padded rows overflow the UB
    fill_stacks: bool = False  # set for a third: stacks keep no margin, so that less is spilled


Transform = Callable[[tirx.PrimFunc, Options], tirx.PrimFunc]  # what a pass does
