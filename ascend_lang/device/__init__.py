"""Builds Ascend C text with the user's CANN, and launches it on an NPU.

This package knows nothing of TVM or the emulator. A kernel is an `EntryPoint`: its text, and the
types of its parameters.
"""
