"""TVM's TVMScript parser, under a dispatch token with the dialect's own rules."""
