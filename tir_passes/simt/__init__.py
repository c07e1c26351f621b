"""The back end for SIMT regions: from work that threads share to the code of one thread."""
