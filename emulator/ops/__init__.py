"""The vendor's calls: what each takes, what it refuses, what it does and what it costs.

`overloads` matches a call in the text to an entry, by the notation of `signature`. The entries are
in `register`, `tensor`, `copy` and `scalar`, by kind of call, and `library` gathers them.
"""
