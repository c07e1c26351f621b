"""Calls of a kernel on NPU tensors."""
