"""Our operators, a vocabulary to a module."""
