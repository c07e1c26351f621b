"""Facts about the Ascend 950, as data."""
