"""Test doubles of CANN's compiler, of ACL and of torch_npu. `fixtures.py` puts them in place.

The product finds them as it finds the real ones: through the environment, and by import.
"""
