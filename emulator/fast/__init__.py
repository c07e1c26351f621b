"""Fast mode: batches what the plain executor does one at a time, for the same bits and faults.

It batches along three axes: cores (`lockstep.py`), the trips of a loop over tiles
(`tile_loops.py`), and the instructions of a vector function (`plans/`). Where it cannot show that
the result is the same, it bails out, and the launch starts again with less batching (`retry.py`).
"""
