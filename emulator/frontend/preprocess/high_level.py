"""The source of the high-level API: the vendor's where a toolkit is given, or else our own.

All of it would take many seconds to read, so each header is read when one of its names is used.
"""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from ascend_lang.emulator.frontend.preprocess.cursor import Stream
from ascend_lang.emulator.frontend.preprocess.includes import IncludePath, is_file
from ascend_lang.emulator.frontend.preprocess.preprocessor import Preprocessor
from ascend_lang.emulator.source import source_text

# The folders of `include/adv_api` that need neither the cube unit nor other chips.
_FAMILIES = (
    "activation filter index math normalization pad quantization reduce select sort transpose"
)
_OTHER_STRUCTS = "hccl/hccl_tilingdata.h"  # an operator that never communicates may still hold them
_FOR_THE_HOST = re.compile(r"kernel_operator_.*|.*_tiling(_intf|data)?\.h")
# The name that an unindented line declares. It may come after qualifiers such as `__pipe__(V)`.
_DECLARED = re.compile(
    r"^(?!template|namespace AscendC)(?:(?:__\w+\([^()\n]*\)|(?:[\w<>&*]|::)+) )+"
    r"(?!__)(\w+)(?:\(| [={:]|$)|^__ELEMENTWISE\((\w+)",
    re.MULTILINE,
)
# What a call's implementation declares for its callers, though its public header does not.
_SUFFIXES = ("Algo", "Config", "Param", "Params", "Policy", "ShapeInfo")
_OTHER_NAMES = {
    "ArithProgression": "Arange",
    "BroadCast": "Broadcast",
    "ConfusionTranspose": "Transpose",
    "SelectWithBytesMask": "Select",
    "SoftMaxGradTilingFunc": "SoftmaxGrad",
    "SoftMaxTilingFunc": "SoftMax",
}
# The files of `impl/basic_api` with the plain types and constants that the high-level API shares.
_SHARED_FILES = (
    "utils/kernel_utils_ceil_oom_que.h",
    "utils/kernel_utils_constants.h",
    "utils/kernel_utils_mode.h",
    "utils/kernel_utils_struct_confusion_pad.h",
    "utils/kernel_utils_struct_norm_sort.h",
    "dav_3510/kernel_operator_proposal_impl.h",
    "dav_3510/kernel_operator_vec_cmp_impl.h",
    "dav_3510/kernel_operator_vec_vconv_impl.h",
)
# An unindented constant, or a type, namespace or `constexpr` function up to its closing brace.
_DEFINITION = re.compile(
    r"^(?:template <.*>\n)?(?:const(?:expr)? [\w:]+ (\w+) =[^;]*;"
    r"|namespace (?!AscendC\b)(\w+) \{(?s:.*?)^\} +// namespace"
    r"|(?:struct|union|enum class|__aicore__ (?:inline )?constexpr bool) (\w+)"
    r"(?:.*\};?$|(?s:.*?)^\};?))",
    re.MULTILINE,
)
_TILING_STRUCT = re.compile(r"BEGIN_TILING_DATA_DEF\((\w+)\)")
# The toolkit's headers assume these. Its build makes the tiling structs from the host's macros.
# The checks of arguments act only in the vendor's CPU build, and are empty on a device.
_PRELUDE = """
#define optiling AscendC::tiling
#define BEGIN_TILING_DATA_DEF(name) struct name {
#define TILING_DATA_FIELD_DEF(type, name) type name = 0;
#define TILING_DATA_FIELD_DEF_ARR(type, count, name) type name[count] = {};
#define END_TILING_DATA_DEF }
#define __ASC_USE_RESERVED_UBUF__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define TRACE_START(...)
#define TRACE_STOP(...)
#define CHECK_FUNC_HIGHLEVEL_API(...)
#define CheckCalCount __SKIPPED
#define CheckTensorPos __SKIPPED
#define CheckTensorPosition __SKIPPED
#define CheckTmpBufferSize(...)
#define __SKIPPED if constexpr (false) check
#include <impl/adv_api/detail/common/common.h>
"""


class _ToolkitHeaders(IncludePath):
    """Finds only the high-level API's own files. The emulator stands in for the layers below."""

    def __init__(self, root: Path) -> None:
        super().__init__()
        self._root = root

    def find(self, header: str, including: Path | None) -> Path | None:
        root = self._root
        folders = [including.parent] if including else []
        folders += [root, root / "include", root / "include/adv_api"]
        found = next((f / header for f in folders if is_file(f / header)), None)
        if found is None or not (found := found.resolve()).is_relative_to(root):
            return None
        parts = found.relative_to(root).parts
        is_check = "api_check" in parts or parts[-2:] == ("common", "check.h")
        return found if "adv_api" in parts and not is_check else None

    def needs_file(self, header: str) -> bool:
        return False


class HighLevelSource:
    """Reads the headers for one translation unit, each only once."""

    def __init__(self, toolkit: Path | None) -> None:
        self._toolkit = toolkit
        self._preprocessor: Preprocessor | None = None
        # What to read for each name: of the namespace `AscendC`, and of the global one.
        self.api, self.tiling_structs = _index(toolkit)
        self.shared = _shared_definitions(toolkit) if toolkit else {}  # for names that we lack

    def read(self, text: str) -> Stream:
        if self._preprocessor is None:
            toolkit = self._toolkit
            self._preprocessor = Preprocessor(
                _ToolkitHeaders(toolkit) if toolkit else IncludePath()
            )
            text = _PRELUDE + text
        stream = self._preprocessor.more(text, "<high-level API>")
        stream.precedes_source = True
        return stream


@cache
def _index(toolkit: Path | None) -> tuple[Mapping[str, str], Mapping[str, str]]:
    if toolkit is None:
        own = (Path(__file__).parent / "include/high_level.h").read_text(encoding="utf-8")
        return dict.fromkeys(_names_in(own), own), {}
    api: dict[str, str] = {}
    structs: dict[str, str] = {}
    for pattern in (*(f"{family}/*.h" for family in _FAMILIES.split()), _OTHER_STRUCTS):
        for path in sorted((toolkit / "include/adv_api").glob(pattern)):
            line = f"#include <{path.parent.name}/{path.name}>\n"
            if path.name.endswith("_tilingdata.h"):
                names = _TILING_STRUCT.findall(source_text(path.read_bytes()))
                structs |= {name: f"{line}using AscendC::tiling::{name};\n" for name in names}
                api["tiling"] = api.get("tiling", "") + line
            elif not _FOR_THE_HOST.fullmatch(path.name):
                for name in _names_in(source_text(path.read_bytes())):
                    api[name] = api.get(name, "") + line
    unlisted = {name + suffix: name for name in api for suffix in _SUFFIXES} | _OTHER_NAMES
    return {other: api[name] for other, name in unlisted.items() if name in api} | api, structs


@cache
def _shared_definitions(toolkit: Path) -> Mapping[str, str]:
    """The text of each definition. A name that differs between chips is left out."""
    found: dict[str, list[str]] = {}
    for path in filter(is_file, (toolkit / "impl/basic_api" / name for name in _SHARED_FILES)):
        for match in _DEFINITION.finditer(source_text(path.read_bytes()).replace("\r", "")):
            if match[0].count("{") == match[0].count("}"):
                found.setdefault(match[1] or match[2] or match[3], []).append(match[0])
    return {
        name: "namespace AscendC {{\n{}\n}}".format("\n".join(dict.fromkeys(texts)))
        for name, texts in found.items()
        if len(set(texts)) == 1 or texts[0].startswith("template")
    }


def _names_in(header: str) -> set[str]:
    return {"".join(groups) for groups in _DECLARED.findall(header.replace("\r", ""))}
