"""Fast mode: batches what the plain executor does one at a time, for the same bits and faults."""
