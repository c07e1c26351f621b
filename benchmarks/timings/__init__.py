"""The vendor's published timings of an Ascend 950PR, each with a run of its source."""
