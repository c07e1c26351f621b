"""The back end for SIMD regions: loops, then vector TIR, then instructions. See docs/simd.md."""
