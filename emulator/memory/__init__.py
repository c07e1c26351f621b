"""The bytes of each memory, and which of them are undefined."""
