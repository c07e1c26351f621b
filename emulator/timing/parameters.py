"""Every number in the cycle model. docs/cycle-model.md says where each comes from."""

import enum
from dataclasses import dataclass
from typing import NamedTuple

from ascend_lang.hardware.dtypes import F16, ElementType

CLOCK_MHZ = 1650

DISPATCH_WIDTH = 5  # instructions a cycle
TRIP_CYCLES = 1  # the least time for one trip of a loop
SCALAR_CYCLES_PER_STEP = 0.35
SIMT_START_CYCLES = 300
SIMT_CYCLES_PER_WARP_OPERATION = 1.0

GM_BYTES_PER_CYCLE = 1.6e6 / CLOCK_MHZ  # 1.6 TB/s, shared by all cores
PIPE_BYTES_PER_CYCLE = 100  # the most that one copy pipe moves
COPY_ISSUE_CYCLES = 39  # the least time from one copy to the next on a pipe
LOAD_LATENCY_CYCLES = 90
STORE_LATENCY_CYCLES = 180

LAUNCH_US = 1.27
LAUNCH_US_PER_CORE = 0.011
ROUND_US = 0.9  # to start each further set of blocks on the same cores


@dataclass(frozen=True)
class Fitted:
    """The parameters that are fitted to measurements, in cycles but for `window`."""

    call: float = 20  # to start a vector function
    conflict: int = 1  # extra for a load that uses the same banks as a load just before it
    loop: float = 4.0  # to set a loop up; a software loop pays it on every trip
    window: int = 36  # instructions that can wait to issue
    barrier: float = 6  # from the last access before a LocalMemBar to the first after it


class Port(enum.Enum):
    """Something that an instruction needs for some cycles, and how many of it there are."""

    ALU = ("arithmetic", 2)
    SPECIAL = ("exp, log, root and divide", 2)
    CROSS_LANE = ("cross-lane", 1)
    LOAD = ("load", 2)
    STORE = ("store", 1)
    UB = ("UB access", 2)
    EVEN_BANKS = ("UB bank", 1, 0)
    ODD_BANKS = ("UB bank", 1, 1)

    def __init__(self, label: str, count: int, _: int = 0) -> None:
        self.label = label
        self.count = count


class Cost(NamedTuple):
    port: Port | None
    occupancy: int  # cycles for which it holds the port
    latency: int  # from its issue to that of an instruction that reads its result


def _costs(names: str, port: Port | None, occupancy: int, latency: int) -> dict[str, Cost]:
    return dict.fromkeys(names.split(), Cost(port, occupancy, latency))


_ADDERS = "Add Sub Adds AbsSub Arange"
_MULTIPLIERS = "Mul Muls MulAddDst MulDstAdd Axpy Prelu LeakyRelu MulsCast"
_SLOWER_ON_INTEGERS = frozenset(f"{_ADDERS} {_MULTIPLIERS} Abs Neg".split())

COSTS = {
    **_costs(_ADDERS + " FloatCast", Port.ALU, 1, 3),
    **_costs(_MULTIPLIERS + " Compare Compares", Port.ALU, 1, 4),
    **_costs("Max Min Maxs Mins Abs Neg Relu Select Move Broadcast", Port.ALU, 1, 2),
    **_costs("And Or Xor Not ShiftLeft ShiftRight ShiftLefts ShiftRights", Port.ALU, 1, 2),
    **_costs("MaskLogic", Port.ALU, 1, 2),
    **_costs("Cast Truncate Mull AddC SubC", Port.ALU, 2, 4),
    **_costs("Exp ExpSub Ln", Port.SPECIAL, 4, 13),
    **_costs("Div Sqrt", Port.SPECIAL, 4, 14),
    **_costs("ReduceSum", Port.CROSS_LANE, 1, 20),
    **_costs("ReduceMax BlockSum", Port.CROSS_LANE, 1, 13),
    **_costs("BlockMax", Port.CROSS_LANE, 1, 10),
    **_costs("Duplicate PairSum Interleave DeInterleave Pack UnPack", Port.CROSS_LANE, 1, 8),
    **_costs("MaskPack", Port.CROSS_LANE, 1, 4),
    **_costs("Permute Unsqueeze MaskGenWithRegTensor Histograms", Port.CROSS_LANE, 4, 12),
    **_costs("Squeeze", Port.CROSS_LANE, 5, 13),
    **_costs("LoadAlign LoadUnAlign LoadUnAlignPre", Port.LOAD, 1, 6),
    **_costs("LoadWide LoadBlocks Gather GatherB", Port.LOAD, 2, 8),
    **_costs("StoreAlign StoreUnAlign StoreUnAlignPost", Port.STORE, 1, 9),
    **_costs("StoreWide StoreBlocks Scatter", Port.STORE, 2, 10),
    **_costs("Address LocalMemBar", None, 0, 1),
}


def cost_of(step: str, element: ElementType | None) -> Cost:
    cost = COSTS[step]
    if element is None:
        return cost
    if cost.port is Port.SPECIAL and element.is_integer:
        return Cost(cost.port, 8 * cost.occupancy, 4 * cost.latency)
    if cost.port is Port.SPECIAL and element is F16:
        return Cost(cost.port, 2 * cost.occupancy, cost.latency + 5)
    if step in _SLOWER_ON_INTEGERS and element.is_integer:
        return Cost(cost.port, 2, cost.latency + 1)
    return cost
