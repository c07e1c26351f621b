"""Earlier names of `Reg::` calls, which the vendor's headers still declare."""

from ascend_lang.emulator.ir import ctype
from ascend_lang.emulator.ir.calls import CallSite, CodeContext
from ascend_lang.emulator.ops.register import aliases
from ascend_lang.emulator.ops.register.aliases import Spelling
from ascend_lang.emulator.ops.registry import Table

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


def _rename(old: str, new: str, *leading: str) -> None:
    def spell(site: CallSite) -> Spelling:
        return Spelling(new, (*leading, *site.template_arguments), by_value=False)

    aliases.add(table, old, spell)


def _load_or_store(old: str, suffix: str) -> None:
    def spell(site: CallSite) -> Spelling:
        stores = bool(site.operands) and isinstance(site.operands[0].type, ctype.Pointer)
        name = ("Store" if stores else "Load") + suffix
        return Spelling(name, site.template_arguments, by_value=False)

    aliases.add(table, old, spell)


def _whole_extreme(kind: str) -> None:
    def spell(site: CallSite) -> Spelling:
        element, *rest = site.template_arguments or (None,)
        arguments = (f"ReduceType::{kind.upper()}", element, element, *rest)
        return Spelling("Reduce", arguments, by_value=False)

    aliases.add(table, f"Reduce{kind}", spell)


for _old, _new in _RENAMED.items():
    _rename(_old, _new)
for _kind in ("Sum", "Max", "Min"):
    _rename(f"Reduce{_kind}WithDataBlock", "ReduceDataBlock", f"ReduceType::{_kind.upper()}")
_rename("ReduceSum", "Reduce", "ReduceType::SUM")
_rename("PairReduceSum", "PairReduceElem", "PairReduce::SUM")
_whole_extreme("Max")
_whole_extreme("Min")
_load_or_store("DataCopy", "Align")
_load_or_store("DataCopyUnAlign", "UnAlign")
