"""The vendor's calls: what each takes, what it refuses and what it does."""
