"""Estimates of time, from a record of what each core did."""
