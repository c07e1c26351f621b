"""Sorts and histograms by the chip's own instructions. docs/sorting.md has the methods."""
