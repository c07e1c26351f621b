"""Passes that refuse a wrong kernel, or have the emulator check what they cannot prove."""
