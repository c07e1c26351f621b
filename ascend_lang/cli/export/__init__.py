"""`ascend-lang export`: a project that builds kernels into a library, for C and PyTorch."""

from ascend_lang.cli.export.command import execute

__all__ = ["execute"]
