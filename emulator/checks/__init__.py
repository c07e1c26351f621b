"""The checks on a running program: bounds, alignment, races, barriers and undefined data."""
