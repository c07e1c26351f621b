"""The parts of `sample`."""
