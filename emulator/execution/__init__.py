"""The plain executor: runs a kernel one core and one instruction at a time, with every check."""
