"""Calling a compiled kernel: its arguments and sizes, meshes, and the cache of `al.jit`."""
