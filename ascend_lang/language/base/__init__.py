"""What the whole dialect is built on: the statement builder, values, indices and tiles."""
