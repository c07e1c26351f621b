"""Intrinsics that move registers to and from the UB."""

from collections.abc import Sequence
from typing import Any

from tvm import ir

from ascend_lang.hardware import isa
from ascend_lang.hardware.dtypes import BOOL, S32, U16, U32, UNSIGNED_OF_BYTES, ElementType
from ascend_lang.hardware.programming_model import BLOCK_BYTES, REGISTER_BYTES
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import current, current_span
from ascend_lang.language.base.value import Value
from ascend_lang.language.simd.operands import Operands, bits_of, viewed
from ascend_lang.language.simd.variables import PointerValue, UbAddress, address_of
from ascend_lang.tir_passes.ir.ops import intrinsics, vector
from ascend_lang.tir_passes.ir.values import element_type, known_int

__all__ = [
    "mem_bar", "pld", "pst", "vgather2", "vgatherb", "vld", "vld2", "vscatter", "vsstb", "vst2",
    "vsts",
]  # fmt: skip


def _spellings(stem: str, family: str, *widths: int) -> dict[str, str]:
    return {f"{stem}_B{width}": family for width in widths}


# tilelang's names, and the vendor's families. As there, the element type picks the width.
_PLAIN = {"NORM": "NORM", **_spellings("NORM", "NORM", 8, 16, 32)}
_LOADS = {
    **_PLAIN,
    **_spellings("BRC", "BRC", 8, 16, 32),
    **_spellings("US", "US", 8, 16),
    **_spellings("DS", "DS", 8, 16),
    **_spellings("UNPK", "UNPACK", 8, 16, 32),
    **_spellings("E2B", "E2B", 16, 32),
    "UNPK4_B8": "UNPACK4",
    "BLK": "BLK",
}
_PAIR_LOADS = _spellings("DINTLV", "DINTLV", 8, 16, 32)
_PACKING = {"PK_B16": "PACK_B16", "PK_B32": "PACK_B32", "PK4_B32": "PACK4_B32"}
_STORES = _PLAIN | _spellings("ONEPT", "FIRST_ELEMENT", 8, 16, 32) | _PACKING
_MASK_LOADS = {"NORM": ("NORM", 32), "US": ("US", 16), "DS": ("DS", 64)}
_MASK_STORES = {"NORM": ("NORM", 32), "PK": ("PACK", 16)}
_BARRIERS: dict[str, tuple[vector.AccessKind, vector.AccessKind]] = {
    "VST_VLD": ("store", "load"),
    "VLD_VST": ("load", "store"),
    "VST_VST": ("store", "store"),
    "VV_ALL": ("all", "all"),
    "VST_LD": ("store", "scalar_load"),
    "VST_ST": ("store", "scalar_store"),
    "VLD_ST": ("load", "scalar_store"),
    "VS_ALL": ("all", "scalar_all"),
    "ST_VLD": ("scalar_store", "load"),
    "ST_VST": ("scalar_store", "store"),
    "LD_VST": ("scalar_load", "store"),
    "SV_ALL": ("scalar_all", "all"),
}


def _distribution(
    given: Operands, choices: Sequence[isa.Distribution], family: str, element: ElementType
) -> isa.Distribution:
    for dist in choices:
        if dist.name in (family, f"{family}_B{element.bits}"):
            return dist
    raise given.refusal(f"has no {family} distribution for {element}")


def _footprint(dist: isa.Distribution) -> int:
    """How many bytes of memory it touches."""
    elements = min(REGISTER_BYTES // dist.slot // dist.repeat, dist.period) * dist.step
    return elements * (dist.size or 1)


def _load(given: Operands, address: UbAddress, family: str, element: ElementType) -> list[Value]:
    given.check_type(element, isa.LOAD.types)
    dist = _distribution(given, isa.LOAD_DISTRIBUTIONS, family, element)
    template = [] if family == "NORM" else [element.c_name, f"Reg::LoadDist::DIST_{dist.name}"]
    results, access = [element] * dist.registers, address.access(_footprint(dist))
    calls = intrinsics.load(isa.LOAD, results, access, element, [], current_span(), template)
    if len(calls) > 1:  # bound next to each other, the two calls become one instruction
        return [Value(current().bind(call, str(address.buffer.name))) for call in calls]
    return [Value(calls[0])]


def vld(addr: Any, dist: str = "NORM", *, post_inc: Any = None) -> Any:
    """A register from an aligned address. With `post_inc`, also the pointer that many on."""
    given = Operands("vld")
    address, family = address_of(given, addr), given.choice("distribution", dist, _LOADS)
    element = address.element
    if family == "BRC" and (size := int(dist.removeprefix("BRC_B")) // 8) != element.bytes:
        if size < element.bytes:
            raise given.refusal(f"cannot broadcast part of a {element}", help="load from a T.view")
        element = UNSIGNED_OF_BYTES[size]
    (loaded,) = _load(given, address, family, element)
    if post_inc is None:
        return loaded
    return loaded, PointerValue(address.advanced(given, post_inc, address.element.bytes))


def vld2(addr: Any, dist: str = "DINTLV_B16", off: Any = None) -> tuple[Value, Value]:
    """The even and the odd elements of two registers' worth, `off` elements past `addr`."""
    given = Operands("vld2")
    address = address_of(given, addr)
    if off is not None:
        address = address.advanced(given, off, address.element.bytes)
    family = given.choice("distribution", dist, _PAIR_LOADS)
    even, odd = _load(given, address, family, address.element)
    return even, odd


def _store(
    instruction: isa.VectorInstruction,
    address: UbAddress,
    size: int | None,
    args: Sequence[ir.Expr],
    template: Sequence[str] = (),
    gap: int = 0,
) -> None:
    pointee = U32 if element_type(args[0]) is BOOL else element_type(args[0])
    access = address.access(size, is_write=True)
    span = current_span()
    current().emit(intrinsics.store(instruction, access, pointee, args, span, template, gap))


def vsts(addr: Any, src: Any, mask: Any = None, dist: str = "NORM_B32", extent: Any = None) -> None:
    """Store the active lanes at an aligned address. The compiler needs no `extent`."""
    given = Operands("vsts")
    address, source = address_of(given, addr), given.register(src)
    family = given.choice("distribution", dist, _STORES)
    if family == "NORM":
        _store(isa.STORE, address, REGISTER_BYTES, [source, given.mask(mask)])
        return
    chosen = _distribution(given, isa.STORE_DISTRIBUTIONS, family, element_type(source))
    if element_type(source).bytes not in (chosen.size, chosen.slot):
        source = viewed(source, UNSIGNED_OF_BYTES[chosen.slot])
    template = [element_type(source).c_name, f"Reg::StoreDist::DIST_{chosen.name}"]
    _store(isa.STORE, address, _footprint(chosen), [source, given.mask(mask)], template)


def vst2(addr: Any, src0: Any, src1: Any) -> None:
    """Store src0[0], src1[0], src0[1], ... at an aligned address."""
    given = Operands("vst2")
    address, sources = address_of(given, addr), given.registers(isa.UP_TO_32_BITS, src0, src1)
    element = element_type(sources[0])
    dist = _distribution(given, isa.STORE_DISTRIBUTIONS, "INTLV", element)
    template = [element.c_name, f"Reg::StoreDist::DIST_{dist.name}"]
    _store(isa.STORE, address, _footprint(dist), [*sources, given.mask(None)], template)


def vsstb(src: Any, base: Any, stride: Any, mask: Any = None, update: bool = False) -> Any:
    """Store the register's 8 blocks, `stride >> 16` blocks apart.

    The low 16 bits of `stride` count blocks too: the distance from `base` to the first block, or
    with `update` the distance to the pointer that is returned.
    """
    given = Operands("vsstb")
    address, source = address_of(given, base), given.register(src, isa.UP_TO_32_BITS)
    strides = given.scalar(stride, U32)
    gap, step = (arithmetic.binary(*how) for how in ((">>", strides, 16), ("&", strides, 0xFFFF)))
    moved = address.advanced(given, Value(arithmetic.cast(step, S32)), BLOCK_BYTES)
    template = [element_type(source).c_name, "Reg::DataCopyMode::DATA_BLOCK_COPY"]
    args, known_gap = [source, gap, given.mask(mask)], known_int(gap) or 0
    _store(isa.STORE, address if update else moved, None, args, template, known_gap)
    return PointerValue(moved) if update else None


def _index_type(element: ElementType) -> ElementType:
    return U16 if element.is_narrow else U32


def _gather(row: isa.VectorInstruction, base: UbAddress, result: ElementType, *args: Any) -> Value:
    access, span = base.access(None), current_span()
    return Value(intrinsics.load(row, [result], access, base.element, args, span)[0])


def vgather2(base: Any, index: Any, mask: Any = None) -> Value:
    """Lane i is the element `index[i]` past `base`. Bytes arrive zero-extended to 16 bits."""
    given = Operands("vgather2")
    address = address_of(given, base)
    element = address.element
    given.check_type(element, isa.NUMBERS)
    indices = given.integers_as(index, _index_type(element))
    result = element.resized(2) if element.bytes == 1 else element
    return _gather(isa.GATHER, address, result, indices, given.mask(mask))


def vgatherb(base: Any, index: Any, mask: Any = None) -> Value:
    """Block i is the 32 bytes that lie `index[i]` bytes past `base`."""
    given = Operands("vgatherb")
    address = address_of(given, base)
    given.check_type(address.element, isa.GATHER_BLOCKS.types)
    indices = given.integers_as(index, U32)
    return _gather(isa.GATHER_BLOCKS, address, address.element, indices, given.mask(mask))


def vscatter(src: Any, base: Any, index: Any, mask: Any = None) -> None:
    """Write lane i to the element `index[i]` past `base`. Of bytes, only the even lanes count."""
    given = Operands("vscatter")
    address, source = address_of(given, base), given.register(src)
    indices = given.integers_as(index, _index_type(element_type(source)))
    data = source if element_type(source) in isa.NUMBERS else bits_of(source)
    _store(isa.SCATTER, address, None, [data, indices, given.mask(mask)])


def pld(addr: Any, dist: str = "NORM") -> Value:
    """Load a mask."""
    given = Operands("pld")
    name, size = given.choice("distribution", dist, _MASK_LOADS)
    access = address_of(given, addr).access(size)
    template = [U32.c_name, f"Reg::MaskDist::DIST_{name}"]
    return Value(intrinsics.load(isa.LOAD, [BOOL], access, U32, [], current_span(), template)[0])


def pst(addr: Any, src: Any, dist: str = "NORM") -> None:
    """Store a mask."""
    given = Operands("pst")
    name, size = given.choice("distribution", dist, _MASK_STORES)
    template = [U32.c_name, f"Reg::MaskDist::DIST_{name}"]
    _store(isa.STORE, address_of(given, addr), size, [given.mask(src)], template)


def mem_bar(mem_type: str) -> None:
    """Order UB accesses: `"VST_VLD"` holds later loads until earlier stores are done."""
    earlier, later = Operands("mem_bar").choice("barrier", mem_type, _BARRIERS)
    current().emit(vector.barrier(earlier, later, current_span()))
