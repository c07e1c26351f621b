"""What one of the chip's vector instructions costs, and the costs that several share.

An entry in `register/` names one of these, or gives its own `Cost`. `timing/` schedules them, and
docs/cycle-model.md says where the figures come from.
"""

import enum
from typing import NamedTuple

from ascend_lang.hardware.dtypes import F16, ElementType


class Port(enum.Enum):
    """A resource that an instruction holds for some cycles, and how many of it there are."""

    ALU = ("arithmetic", 2)
    SPECIAL = ("exp, log, root and divide", 2)
    CROSS_LANE = ("cross-lane", 1)
    LOAD = ("load", 2)
    STORE = ("store", 1)
    UB = ("UB access", 2)
    EVEN_BANKS = ("UB bank", 1, 0)  # the third number only keeps these two members distinct
    ODD_BANKS = ("UB bank", 1, 1)

    def __init__(self, label: str, count: int, _: int = 0) -> None:
        self.label = label
        self.count = count


class Cost(NamedTuple):
    """In cycles, for float32."""

    port: Port | None
    occupancy: int  # for how long it holds the port
    latency: int  # from its issue to that of an instruction that reads its result
    slower_on_integers: bool = False

    def for_type(self, element: ElementType) -> "Cost":
        if self.port is Port.SPECIAL and element.is_integer:
            return INTEGER_DIVIDE
        if self.port is Port.SPECIAL and element is F16:
            return Cost(self.port, 2 * self.occupancy, self.latency + 5)
        if self.slower_on_integers and element.is_integer:
            return Cost(self.port, 2, self.latency + 1)
        return self


SIMPLE = Cost(Port.ALU, 1, 2)  # logic, shifts, maxima, selects and moves
ADD = Cost(Port.ALU, 1, 3, slower_on_integers=True)
MULTIPLY = Cost(Port.ALU, 1, 4, slower_on_integers=True)
MULTIPLY_ADD = Cost(Port.ALU, 1, 5, slower_on_integers=True)
COMPARE = Cost(Port.ALU, 1, 4)
HALF_RATE = Cost(Port.ALU, 2, 4)  # most casts, carries and long products
EXP_OR_LOG = Cost(Port.SPECIAL, 4, 13)
DIVIDE_OR_ROOT = Cost(Port.SPECIAL, 4, 14)
INTEGER_DIVIDE = Cost(Port.ALU, 84, 84)  # the vendor's compiler makes a sequence of it
SHUFFLE = Cost(Port.CROSS_LANE, 1, 8)  # moves lanes in a fixed pattern
MASK_SHUFFLE = Cost(Port.CROSS_LANE, 1, 8)
PERMUTE = Cost(Port.CROSS_LANE, 4, 12)  # any lane may depend on any other
LOAD = Cost(Port.LOAD, 1, 6)
DOUBLE_LOAD = Cost(Port.LOAD, 2, 8)  # two registers' worth, or from many addresses
STORE = Cost(Port.STORE, 1, 9)
DOUBLE_STORE = Cost(Port.STORE, 2, 10)
UNALIGNED_START = Cost(Port.LOAD, 3, 8)  # of a stream of loads; its other steps are plain
UNALIGNED_END = Cost(Port.STORE, 3, 11)  # of a stream of stores
NO_PORT = Cost(None, 0, 1)  # address arithmetic and barriers
