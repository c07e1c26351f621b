"""Kernels as PyTorch operators. Importing a module of this package imports torch."""
