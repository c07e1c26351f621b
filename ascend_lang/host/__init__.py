"""The caller's numpy and torch arrays. The runtime and the emulator both use this."""
