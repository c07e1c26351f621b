"""Ascend C text to a typed tree."""
