"""Earlier names of `Reg::` calls, which the vendor's headers still declare."""

from functools import partial

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CallSite, CodeContext
from ascend_lang.emulator.ops.overloads import Table
from ascend_lang.emulator.ops.register import aliases
from ascend_lang.emulator.ops.register.aliases import Spelling

table = Table("AscendC::Reg::", CodeContext.SIMD)

_RENAMED = {
    **{f"Mask{name}": name for name in ("And", "Or", "Xor", "Not", "Pack", "UnPack")},
    **{f"Mask{name}": name for name in ("Interleave", "DeInterleave")},
    **{f"Fused{name}": name for name in ("AbsSub", "ExpSub", "MulDstAdd", "MulsCast")},
    **{f"DataCopy{name}": name for name in ("Gather", "GatherB", "Scatter")},
    "MaskMov": "Move",
    "MaskSel": "Select",
    "Copy": "Move",
    "Mula": "MulAddDst",
    "CompareScalar": "Compares",
    "GatherMask": "Squeeze",
    "PrefixSum": "Unsqueeze",
    "AddCarryOut": "Add",
    "SubCarryOut": "Sub",
    "AddCarryOuts": "AddC",
    "SubCarryOuts": "SubC",
    "DataCopyUnAlignPre": "LoadUnAlignPre",
    "DataCopyUnAlignPost": "StoreUnAlignPost",
}


def _renamed(name: str, site: CallSite, *leading: str) -> Spelling:
    return Spelling(name, (*leading, *site.template_arguments), by_value=False)


def _load_or_store(suffix: str, site: CallSite) -> Spelling:
    stores = bool(site.operands) and isinstance(site.operands[0].type, ctype.Pointer)
    return _renamed(("Store" if stores else "Load") + suffix, site)


def _whole_extreme(kind: str, site: CallSite) -> Spelling:
    element, *rest = site.template_arguments or (None,)
    return Spelling("Reduce", (f"ReduceType::{kind}", element, element, *rest), by_value=False)


_SPELLINGS: dict[str, aliases.Respell] = {
    **{old: partial(_renamed, new) for old, new in _RENAMED.items()},
    "ReduceSumWithDataBlock": lambda site: _renamed("ReduceDataBlock", site, "ReduceType::SUM"),
    "ReduceMaxWithDataBlock": lambda site: _renamed("ReduceDataBlock", site, "ReduceType::MAX"),
    "ReduceMinWithDataBlock": lambda site: _renamed("ReduceDataBlock", site, "ReduceType::MIN"),
    "ReduceSum": lambda site: _renamed("Reduce", site, "ReduceType::SUM"),
    "PairReduceSum": lambda site: _renamed("PairReduceElem", site, "PairReduce::SUM"),
    "ReduceMax": partial(_whole_extreme, "MAX"),
    "ReduceMin": partial(_whole_extreme, "MIN"),
    "DataCopy": partial(_load_or_store, "Align"),
    "DataCopyUnAlign": partial(_load_or_store, "UnAlign"),
}
aliases.add(table, _SPELLINGS)
