"""The cache behind `@al.jit`."""
