"""Calls that the scalar unit runs: synchronisation, GM access, a core's state, and maths."""
