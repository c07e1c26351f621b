"""Runs `__simt_vf__` functions, with the threads of a block as the lanes of arrays.

`flow_graph` flattens a function into basic blocks, once. `scheduler` runs those on a
`ThreadBlock`, each for the set of threads that is there. `entry` is the way in, and `task` tells
the core what was touched. The vendor's calls for threads are in `calls/`.
"""
