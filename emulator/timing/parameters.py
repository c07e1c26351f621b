"""The cycle model's own numbers. docs/cycle-model.md has their sources.

The clock and the rates of copies are the `Target`'s, and each instruction has its own cost.
"""

from dataclasses import dataclass

DISPATCH_WIDTH = 5  # instructions a cycle
TRIP_CYCLES = 1  # the least time for one trip of a loop
PRODUCT_ISSUE_CYCLES = 8  # on the M pipe, besides the product itself
PRODUCT_LATENCY_CYCLES = 25
FILL_BYTES_PER_CYCLE = 256
CROSS_CORE_CYCLES = 50  # from a flag's set to its arrival
FIRST_READ_CYCLES = 1174  # before a core's first copy from GM, or its threads' first load
FIRST_WRITE_CYCLES = 571  # before its first copy to GM
FIRST_CALL_CYCLES = 2100  # before its first SIMD function
WARP_OPERATION_CYCLES = 0.25  # in a SIMT function

# Nothing has been published for these.
LINK_BYTES_PER_SECOND = 1e12  # all that one device sends to the others
LINK_LATENCY_CYCLES = 1650  # of a copy or a signal to another device
SCALAR_OPERATION_CYCLES = 1  # in a vector function
SCALAR_LOAD_CYCLES = 10  # from the UB, in a vector function
UNKNOWN_INDEX_CYCLES = 4  # the fullest bank's share of a gather or a scatter at random indices


@dataclass(frozen=True)
class Fitted:
    """The parameters that are fitted to measurements, in cycles unless they say otherwise."""

    # A SIMD function
    call: float = 20  # to start one
    repeat: float = 14  # less, straight after a call from the same line
    conflict: int = 1  # extra for a load that uses the same banks as a load just before it
    loop: float = 4.0  # to set a loop up; a software loop pays it on every trip
    window: int = 36  # instructions that can wait to issue
    barrier: float = 6  # from the last access before a LocalMemBar to the first after it

    # A launch
    launch_us: float = 1.32
    core_us: float = 0.008  # to start each further core
    round_us: float = 0.72  # to start each further set of blocks on the same cores
    burst_bytes: float = 14  # what each contiguous run of a copy costs, besides its lines
    scalar_step: float = 0.9  # a trip of a loop or an operation is a step; a call or an access ten

    # A SIMT function. All but the first two are for one warp
    threads_call: float = 230
    threads_wait: float = 410  # for a load from GM
    threads_barrier: float = 9.5
    division: float = 9.2
    ub_pass: float = 1.9  # in which each sub-bank serves one word
    gm_line: float = 2.75
    ub_atomic: float = 1
    gm_atomic: float = 70  # a turn at a line
    gm_atomic_issue: float = 60  # before the same core's next
