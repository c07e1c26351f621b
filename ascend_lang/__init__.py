"""Write vector kernels for the Ascend 950, and test them without an NPU."""
