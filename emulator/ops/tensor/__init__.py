"""Vector calls on whole `LocalTensor`s. Each expands into a loop of register calls."""
