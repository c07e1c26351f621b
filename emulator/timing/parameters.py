"""The cycle model's own numbers. docs/cycle-model.md has their sources.

The clock and the rates of copies are the `Target`'s, and each instruction has its own cost.
"""

from dataclasses import dataclass

DISPATCH_WIDTH = 5  # instructions a cycle
TRIP_CYCLES = 1  # the least time for one trip of a loop
SCALAR_CYCLES_PER_STEP = 0.35
SIMT_START_CYCLES = 300
SIMT_CYCLES_PER_WARP_OPERATION = 1.0
PRODUCT_ISSUE_CYCLES = 8  # on the M pipe, besides the product itself
PRODUCT_LATENCY_CYCLES = 25
FILL_BYTES_PER_CYCLE = 256
CROSS_CORE_CYCLES = 50  # from a flag's set to its arrival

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
