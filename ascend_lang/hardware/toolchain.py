"""How the vendor's compiler, `bisheng`, must build our text."""

# Each item is one option, as a shell would be given it, so `-mllvm` stays with its word.
BISHENG_FLAGS = (
    "--npu-arch=dav-3510",
    # The default of the vendor's CMake rules. The compiler alone takes device code as C++11.
    "-std=c++17",
    "-O2",
    # Fusing vector functions has reordered their accesses on a 950. We fuse loops ourselves.
    "--cce-simd-vf-fusion=false",
    # Threads then round `a * b + c` twice, as the text says and the emulator does.
    "-mllvm -cce-simt-fpmath-combine=false",
    # Without it, a large kernel fails with "out of jump/jumpc imm range".
    "-mllvm -cce-aicore-jump-expand=true",
)
