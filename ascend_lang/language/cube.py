"""The cube core: its memories, its products, and kernels that share work with vector cores."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ascend_lang.hardware.dtypes import (
    BF16,
    BOOL,
    E2M1X2,
    E4M3,
    E5M2,
    E8M0,
    F16,
    F32,
    S8,
    S16,
    S32,
    U8,
    U16,
)
from ascend_lang.hardware.programming_model import VECTORS_PER_CUBE
from ascend_lang.hardware.target import KIB, Memory, Target
from ascend_lang.integers import cdiv
from ascend_lang.language import matrices
from ascend_lang.language.base import arithmetic
from ascend_lang.language.base.builder import current, mistake
from ascend_lang.language.base.indices import Index, as_shape, same_extent, same_shape
from ascend_lang.language.base.tile import Tile, as_tile
from ascend_lang.language.base.value import (
    Value,
    describe,
    known_number,
    operand,
    scalar_dtype,
    whole_number,
)
from ascend_lang.language.copy_op import copy
from ascend_lang.language.memory import allocate
from ascend_lang.language.regions import Kernel, num_cores
from ascend_lang.layout import NzLayout
from ascend_lang.tir_passes.ir.buffers import SCOPES
from ascend_lang.tir_passes.ir.calls import call_stmt
from ascend_lang.tir_passes.ir.cores import for_cube
from ascend_lang.tir_passes.ir.ops import lowered
from ascend_lang.tir_passes.ir.ops.cube import IN_FRACTALS, Product
from ascend_lang.tir_passes.ir.signature import SUB_BLOCK

__all__ = [
    "MixedKernel", "alloc_l0a", "alloc_l0a_sf", "alloc_l0b", "alloc_l0b_sf", "alloc_l0c",
    "alloc_l1", "annotate_layout", "dual_copy", "gemm", "gemm_blockscaled", "num_cube_cores",
    "set_hf32_mode", "set_mmad_direction",
]  # fmt: skip

_FP8 = (E4M3, E5M2)
_OPERANDS = (F16, BF16, F32, S8, *_FP8)
_SCALES = (E8M0, U8, U16, S16)  # one of 16 bits is a pair
_SCALED_RUN = 32  # values along K that share a scale
_TYPES = {
    Memory.L1: (*_OPERANDS, E2M1X2, S32, *_SCALES),
    Memory.L0A: (*_OPERANDS, E2M1X2),
    Memory.L0B: (*_OPERANDS, E2M1X2),
    Memory.L0C: (F32, S32),
}
_BIASES = {F32: (F32, F16, BF16), S32: (S32,)}  # for each type of accumulator
_HF32_ROUNDINGS = ("nearest_zero", "nearest_even")


def num_cube_cores() -> Value:
    """The cube cores of the part that runs the kernel. It is known at launch, like a size."""
    return num_cores() // VECTORS_PER_CUBE


@contextmanager
def MixedKernel(blocks: Any, sids: int = VECTORS_PER_CUBE, **options: Any) -> Iterator[Any]:
    """Like `T.Kernel`, but also gives which of the block's `sids` vector cores runs the code."""
    count = whole_number(sids, "`sids`", least=1, most=VECTORS_PER_CUBE)
    with Kernel(blocks, **options) as block:
        yield block, Value(SUB_BLOCK) if count > 1 else 0


def alloc_l1(shape: Any, dtype: Any, scope: str = SCOPES[Memory.L1]) -> Tile:
    """A tile in L1, from where the cube takes its operands. Its last two axes are a matrix."""
    return _allocate(Memory.L1, shape, dtype, scope)


def alloc_l0a(shape: Any, dtype: Any, scope: str = SCOPES[Memory.L0A]) -> Tile:
    """A tile for the left operand of a product, if you would rather load it from L1 yourself."""
    return _allocate(Memory.L0A, shape, dtype, scope)


def alloc_l0b(shape: Any, dtype: Any, scope: str = SCOPES[Memory.L0B]) -> Tile:
    """A tile for the right operand of a product, if you would rather load it from L1 yourself."""
    return _allocate(Memory.L0B, shape, dtype, scope)


def alloc_l0c(
    shape: Any, dtype: Any = "float32", scope: str = SCOPES[Memory.L0C], layout: bool = True
) -> Tile:
    """An accumulator for `T.gemm`: float32, or int32 for products of int8. `layout` is ignored."""
    return _allocate(Memory.L0C, shape, dtype, scope)


def alloc_l0a_sf(buf: Any, sf_dtype: Any = "uint16", sf_shape: Any = None) -> Tile:
    """The block scales of a tile in L0A. Load them in a copy next to that of the tile."""
    return _scales_beside(Memory.L0A, buf, sf_dtype, sf_shape)


def alloc_l0b_sf(buf: Any, sf_dtype: Any = "uint16", sf_shape: Any = None) -> Tile:
    """The block scales of a tile in L0B. Load them in a copy next to that of the tile."""
    return _scales_beside(Memory.L0B, buf, sf_dtype, sf_shape)


def _scales_beside(memory: Memory, buffer: Any, dtype: Any, shape: Any) -> Tile:
    what, element = f"T.alloc_{memory.lower()}_sf", scalar_dtype(dtype)
    tile = as_tile(buffer, f"the operand of {what}")
    if tile.memory is not memory or element.element not in _SCALES:
        message = f"{what} takes a tile in {memory}, and one of {', '.join(map(str, _SCALES))}"
        raise mistake("bad-argument", message)
    own = *tile.shape[:-1], cdiv(int(tile.shape[-1]), _SCALED_RUN * element.bytes)
    return allocate(own if shape is None else shape, element, SCOPES[memory])


def _allocate(memory: Memory, shape: Any, dtype: Any, scope: str) -> Tile:
    what, element = f"T.alloc_{memory.lower()}", scalar_dtype(dtype)
    matrices.require_cube_side(what)
    if scope not in (SCOPES[memory], f"{SCOPES[memory]}.dyn"):
        raise mistake("unsupported", f"the scope must be {SCOPES[memory]!r} here, not {scope!r}")
    if element.element not in _TYPES[memory]:
        names = ", ".join(str(each) for each in _TYPES[memory] if each not in _SCALES)
        is_sum = memory is Memory.L0C
        hint = (
            "the copy out of it can convert the result" if is_sum else "convert it in the UB first"
        )
        raise mistake("bad-dtype", f"{memory} holds {names}, but not {element}", help=hint)
    sizes = [whole_number(size, "the size of an on-chip buffer") for size in as_shape(shape)]
    if len(sizes) < 2 and memory is not Memory.L1:
        raise mistake("shape-mismatch", f"a tile in {memory} needs two axes, not {tuple(sizes)}")
    needed, room = math.prod(sizes) * element.bits // 8, Target().memories[memory].usable_bytes()
    if needed > room:
        message = f"a {element} tile of shape {tuple(sizes)} needs {needed / KIB:g} KiB"
        message += f"; {memory} has {room // KIB} KiB"
        raise mistake("cube-overflow", message, help="use a smaller tile, and loop over the rest")
    return allocate(sizes, element, SCOPES[memory])


def gemm(
    A: Any,
    B: Any,
    C: Any,
    transpose_A: bool = False,
    transpose_B: bool = False,
    policy: Any = None,
    clear_accum: Any = False,
    unit_flag_ctrl: Any = None,
    annotations: Any = None,
    *,
    bias: Any = None,
) -> None:
    """`C += A @ B`, for operands in L1 or in L0A and L0B, and an accumulator in L0C.

    Where `clear_accum` holds, `C` first becomes zeros, or the L1 row `bias` in each of its rows.
    `policy`, `unit_flag_ctrl` and `annotations` are hints for other compilers.
    """
    product = _Factors("T.gemm", A, B, C, transpose_A, transpose_B)
    product.check_types(_OPERANDS)
    product.emit(clear_accum, bias)


def gemm_blockscaled(
    A: Any,
    B: Any,
    C: Any,
    SFA: Any,
    SFB: Any,
    transpose_A: bool = False,
    transpose_B: bool = False,
    clear_accum: Any = False,
    unit_flag_ctrl: Any = None,
    *,
    bias: Any = None,
) -> None:
    """`T.gemm` for MXFP8 and MXFP4, where each run of 32 along K has a power of two as its scale.

    `SFA` is (M, K // 32) and `SFB` is (N, K // 32), of float8_e8m0fnu or uint8. As pairs in uint16,
    they have half as many columns. K is a multiple of 64.
    """
    product = _Factors("T.gemm_blockscaled", A, B, C, transpose_A, transpose_B)
    product.check_types((*_FP8, E2M1X2))
    scales = product.scales(SFA, "SFA", product.a), product.scales(SFB, "SFB", product.b)
    product.emit(clear_accum, bias, *scales)


class _Factors:
    """The three matrices of a product, whose places and shapes agree."""

    def __init__(self, what: str, a: Any, b: Any, c: Any, turns_a: Any, turns_b: Any) -> None:
        matrices.require_cube_side(what)
        self.what = what
        self.a = self._matrix(a, "A", Memory.L1, Memory.L0A)
        self.b = self._matrix(b, "B", Memory.L1, Memory.L0B)
        self.c = self._matrix(c, "C", Memory.L0C)
        self.a_by_columns = matrices.switch(turns_a, "transpose_A")
        self.b_by_columns = not matrices.switch(turns_b, "transpose_B")
        self.m, self.k = self.a.extents[-2:][:: -1 if self.a_by_columns else 1]
        self.n, depth = self.b.extents[-2:][:: -1 if self.b_by_columns else 1]
        if not (same_extent(self.k, depth) and same_shape(self.c.extents[-2:], (self.m, self.n))):
            sides = f"`{self.a}` as ({self.m}, {self.k}) by `{self.b}` as ({depth}, {self.n})"
            message = (
                f"{what} cannot multiply {sides} into `{self.c}`, which is {self.c.extents[-2:]}"
            )
            hint = "it needs (M, K), (K, N) and (M, N), after `transpose_A` and `transpose_B`"
            raise mistake("shape-mismatch", message, help=hint)

    def _matrix(self, value: Any, name: str, *memories: Memory) -> Tile:
        tile = self.placed(value, name, *memories)
        if len(tile.axes) < 2 or not matrices.is_one_matrix(tile):
            message = f"`{name}` of {self.what} must be one matrix, but `{tile}` is {tile.shape}"
            raise mistake("shape-mismatch", message, help="index all but its last two axes")
        return tile

    def placed(self, value: Any, name: str, *memories: Memory) -> Tile:
        tile = as_tile(value, f"`{name}` of {self.what}")
        if tile.memory not in memories:
            place = tile.memory or "registers"
            message = f"`{name}` of {self.what} must be in {' or '.join(memories)}"
            step = "T.copy the result out" if name == "C" else "T.copy the data into it"
            hint = f"allocate a tile with T.alloc_{memories[0].lower()}, and {step}"
            raise mistake("misplaced", f"{message}, but `{tile.name}` is in {place}", help=hint)
        return tile

    def check_types(self, allowed: tuple[Any, ...]) -> None:
        left, right, total = (tile.dtype.element for tile in (self.a, self.b, self.c))
        if left not in allowed or not (left is right or {left, right} == set(_FP8)):
            message = f"{self.what} cannot multiply {left} by {right}"
            hint = f"give both operands one of these types: {', '.join(map(str, allowed))}"
            raise mistake("type-mismatch", message, help=hint)
        if total is not (wanted := S32 if left is S8 else F32):
            message = f"products of {left} add up in {wanted}, but `{self.c.name}` is {total}"
            raise mistake("type-mismatch", message, help=f'use T.alloc_l0c(..., "{wanted}")')

    def scales(self, value: Any, name: str, factor: Tile) -> Tile:
        assert factor.memory is not None
        tile = self._matrix(value, name, factor.memory)
        if tile.dtype.element not in _SCALES:
            message = f"`{name}` must be one of {', '.join(map(str, _SCALES))}, not {tile.dtype}"
            raise mistake("type-mismatch", message)
        is_left = name == "SFA"
        rows, run = self.m if is_left else self.n, _SCALED_RUN * tile.dtype.bytes
        if not same_shape((tile.extents[-2], tile.extents[-1] * run), (rows, self.k)):
            message = f"`{name}` must be ({rows}, {self.k} / {run}), but `{tile}` is {tile.shape}"
            hint = "give it a scale for every 32 values along K, which must be a multiple of 64"
            raise mistake("shape-mismatch", message, help=hint)
        if factor.dtype.element is E2M1X2 and (self.a_by_columns if is_left else self.b_by_columns):
            message = f"`{factor.name}` holds pairs of 4-bit floats, which cannot be transposed"
            raise mistake("unsupported", message, help="make K its last axis")
        is_whole = same_shape(factor.extents[-2:], Tile.of(factor.buffer).extents[-2:])
        if factor.memory is not Memory.L1 and not is_whole:
            message = f"a block-scaled operand in L0 is used whole, but this is `{factor}`"
            raise mistake("unsupported", message, help="pass the tiles in L1 instead")
        return tile

    def emit(self, clear: Any, bias: Any, *scales: Tile) -> None:
        tiles = {"a": self.a, "b": self.b, "dst": self.c}
        tiles |= zip(("a_scales", "b_scales"), scales, strict=False)
        if bias is not None:
            tiles["bias"] = self._bias(bias, known_number(clear))
        product = Product(
            clear=arithmetic.coerce(operand(clear), BOOL),
            span=current().span,
            a_by_columns=self.a_by_columns,
            b_by_columns=self.b_by_columns,
            is_scaled=bool(scales),
            **{name: tile.region() for name, tile in tiles.items()},
        )
        matrices.emit(product, *tiles.values())

    def _bias(self, value: Any, clear: Any) -> Tile:
        bias, total = self.placed(value, "bias", Memory.L1), self.c.dtype.element
        if len(bias.axes) != 1 or not same_shape(bias.shape, [self.n]):
            message = f"`bias` must have one axis of {self.n}, but `{bias}` has {bias.extents}"
            raise mistake("shape-mismatch", message)
        if bias.dtype.element not in _BIASES[total]:
            names = ", ".join(map(str, _BIASES[total]))
            raise mistake("type-mismatch", f"a bias of {total} sums is {names}, not {bias.dtype}")
        if clear == 0:
            message = "`bias` is what the accumulator starts from, so it needs `clear_accum`"
            raise mistake("bad-argument", message, help="pass `clear_accum=True`, or `k == 0`")
        return bias


def dual_copy(src: Any, dst: Any, **options: Any) -> None:
    """Copy between a tile or a slice of a tensor, and its two halves in the vector cores' UBs.

    The UB tile has half the rows, or half the columns. It takes the options of `T.copy`.
    """
    matrices.require_cube_side("T.dual_copy")
    tiles = [as_tile(src, "the source of T.dual_copy"), as_tile(dst, "the target of T.dual_copy")]
    if [tile.memory for tile in tiles].count(Memory.UB) != 1:
        message = "one side of T.dual_copy must be in the UB, and the other in GM, L0C or L1"
        raise mistake("misplaced", message)
    at = int(tiles[0].memory is Memory.UB)
    whole, half = tiles[at], tiles[1 - at]
    back = _halved_axis(whole, half)
    length = half.shape[-back]
    is_plain = not any(options.get(name) is not None for name in ("scale", "relu", "transpose"))
    if whole.memory is Memory.L1 or (is_plain and _has_dual_fixpipe(whole, half, back)):
        matrices.emit_halves(tiles[0], tiles[1], split=2 - back, options=options)
        return
    start = Value(SUB_BLOCK) * length
    tiles[at] = whole[(..., slice(start, start + length), *[slice(None)] * (back - 1))]
    options.pop("unit_flag_ctrl", None)
    copy(*tiles, **options)


def _halved_axis(whole: Tile, half: Tile) -> int:
    """1 if `half` has half of the last axis, and 2 if of the one before."""
    rank = min(len(whole.shape), len(half.shape), 2)
    for back in range(1, rank + 1):
        doubled: list[Index] = list(half.shape[-rank:])
        doubled[-back] *= VECTORS_PER_CUBE
        if same_shape(whole.shape[-rank:], doubled):
            return back
    message = (
        f"`{half}` has shape {half.shape}, which is not half of the {whole.shape} of `{whole}`"
    )
    hint = f"each vector core holds half, so give `{half.name}` half the rows or half the columns"
    if not whole.shape:
        message = f"`{whole}` is one element, which does not say how T.dual_copy divides the tile"
        hint = f"give the slice that both halves make up, as in `{whole.name}[i : i + 64, :]`"
    raise mistake("shape-mismatch", message, help=hint)


def _has_dual_fixpipe(whole: Tile, half: Tile, back: int) -> bool:
    """Whether one instruction can fill both UBs. It converts nothing, and halves whole panels."""
    columns = half.shape[-1]
    is_even = isinstance(columns, int) and columns % 16 == 0
    return whole.memory is Memory.L0C and whole.dtype == half.dtype and is_even


def annotate_layout(layouts: Any) -> None:
    """Only a layout from `ascend_lang.layout` means anything. The compiler chooses all others."""
    for buffer, layout in layouts.items() if isinstance(layouts, Mapping) else ():
        tile = (
            as_tile(buffer, "a key of T.annotate_layout") if isinstance(layout, NzLayout) else None
        )
        if tile is not None and tile.memory is Memory.UB:
            matrices.require_cube_side("T.annotate_layout")
            current().emit(call_stmt(IN_FRACTALS, [tile.buffer], current().span))


def set_hf32_mode(mode: str | None = None) -> None:
    """Round float32 operands to 10 bits of fraction, which is faster. None switches that off.

    The modes are "nearest_even" and "nearest_zero", which differ in where a tie goes.
    """
    matrices.require_cube_side("T.set_hf32_mode")
    if mode is not None and (not isinstance(mode, str) or mode not in _HF32_ROUNDINGS):
        message = f'the mode must be None, "nearest_zero" or "nearest_even", not {describe(mode)}'
        raise mistake("bad-argument", message)
    calls = {lowered.HF32_SWITCH: f"HF32Mode::{'ENABLE' if mode else 'DISABLE'}"}
    calls |= {"SetHF32TransMode": f"HF32TransMode::{mode.upper()}"} if mode else {}
    for name, setting in calls.items():
        stmt = lowered.api_stmt(name, (), [lowered.symbol(setting)], current().span)
        current().emit(for_cube(stmt))


def set_mmad_direction(direction: str) -> None:
    """A hint about the order in which a product fills its result. It is ignored."""
