"""The pipes of a core, and the vendor's calls that the language and the scheduler both name."""

from typing import Literal

from ascend_lang.hardware.dtypes import BF16, F16, F32, S8, S16, S32

Pipe = Literal["S", "V", "MTE2", "MTE3"]  # scalar, vector, GM to UB, UB to GM
PIPES: tuple[Pipe, ...] = ("S", "V", "MTE2", "MTE3")

ATOMIC_SWITCHES = {"add": "SetAtomicAdd", "max": "SetAtomicMax", "min": "SetAtomicMin"}
ATOMIC_OFF = "DisableDmaAtomic"
ATOMIC_TYPES = (S8, S16, S32, F16, BF16, F32)

ALL_CORES_BARRIER = "SyncAll"
CORE_ARRIVES, CORE_WAITS = "CrossCoreSetFlag", "CrossCoreWaitFlag"
