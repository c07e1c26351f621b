"""Runs other people's tilelang kernels against their own references. See docs/porting.md."""
