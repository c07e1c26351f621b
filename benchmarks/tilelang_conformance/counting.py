"""Counts the SIMD instructions in our text and in tilelang's, by one rule.

Each SIMD function counts once. A loop multiplies its body by its trip count if that is a literal,
and else counts once, as does each side of a branch. Copies between registers count on neither side,
since tilelang writes them as assignments, and leaves them to the vendor's compiler.
"""

import re

_FUNCTION = re.compile(r"^__simd_vf__.*?^}", re.MULTILINE | re.DOTALL)
_LOOP = re.compile(r"for \(\w+ \w+ = (?:\(\w+\))?(\d+); \w+ < (?:\(\w+\))?(\d+);")
_CALL = re.compile(r"\b(?:Reg::|simd_inst::|asc_)(\w+)(?:<[^()]*>)?\(")
_COPY = re.compile(r"Reg::Move\([^,]*,[^,]*\);")
_TYPES = ("RegTensor", "MaskReg")
# The instructions in tilelang's wrappers that have several. A merging form also adds a select.
_LENGTHS = {"vdiv_0ulp_ftz_true": 21, "vusqz": 2}


def instruction_count(source: str) -> int:
    total = 0
    for function in _FUNCTION.findall(source):
        trips = [1]
        for line in function.splitlines():
            code = line.partition("//")[0].strip()
            if code.startswith("}"):
                trips.pop()
            calls = [name for name in _CALL.findall(code) if name not in _TYPES]
            calls = [] if _COPY.fullmatch(code) else calls
            length = sum(_LENGTHS.get(name, 1) for name in calls) + code.count("MODE_MERGING")
            total += trips[-1] * length
            if code.endswith("{"):
                loop = _LOOP.match(code)
                trips.append(trips[-1] * (int(loop[2]) - int(loop[1]) if loop else 1))
    return total
