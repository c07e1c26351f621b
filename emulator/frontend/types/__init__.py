"""What a program's names stand for: its classes, templates and functions, and their scopes.

Everything here is data and queries on it. Nothing parses tokens or builds the tree.
"""
