"""The numbers that Ascend C's own calls are defined in terms of.

Text that is written for one value means something else under another, so these are the same for
every `Target`. The parsers of both languages use them before a target is chosen.
"""

REGISTER_BYTES = 256  # `GetVecLen()`
BLOCK_BYTES = 32  # a "DataBlock": the unit of strides and alignment in the vendor's calls
WARP_THREADS = 32
MAX_THREADS = 2048  # in one SIMT function
MAX_BLOCKS = 65535  # in one launch
FLAG_IDS = 6  # per pair of pipes; ids 6 and 7 exist but are reserved
MUTEX_IDS = 28  # those that a kernel may use
VECTORS_PER_CUBE = 2  # the vector cores in a block of a kernel that also uses the cube
PAIR_FLAG_IDS = 11  # between a cube core and one of its vector cores, in each direction
