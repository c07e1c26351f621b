import pytest

from ascend_lang import emulator


@pytest.mark.parametrize("hint", ['__asm__ __volatile__("")', 'asm volatile("" ::: "memory")'])
def test_empty_assembly_is_a_statement(hint):
    text = f"__global__ __vector__ void k() {{ if (false) {hint}; else AscendC::Trap(); }}"
    with pytest.raises(emulator.Fault, match="trapped"):
        emulator.load(text).launch("k")


@pytest.mark.parametrize("inside", ['"nop"', '"" "nop"', '"" : "=r"(n)'])
def test_other_assembly_is_not_emulated(inside):
    text = f"__global__ __vector__ void k(int n) {{ __asm__({inside}); }}"
    with pytest.raises(emulator.SourceError, match="not emulated: inline assembly"):
        emulator.load(text).launch("k", 1)
