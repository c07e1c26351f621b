"""The back end for scalar code, on the scalar unit and in each thread."""
