"""`pytest --ascend-device`: each emulated launch also runs on an NPU, and the two are compared."""
