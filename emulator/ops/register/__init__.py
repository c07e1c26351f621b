"""Register calls: `AscendC::Reg`, and its C spellings. They run in SIMD functions."""
