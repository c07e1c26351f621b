"""The back end of the cube core, and the division of a kernel between it and the vector cores."""
