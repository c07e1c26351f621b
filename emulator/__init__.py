"""Runs Ascend C on numpy, and reports the faults that hardware hides."""
