"""Runs a launch without its data, for the events that the cycle model needs.

Every load gives an undefined value, so the check for undefined data finds whatever would make the
events depend on the tensors. `blocks.py` is the way in.
"""
