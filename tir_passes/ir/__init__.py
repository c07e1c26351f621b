"""What the passes share: the vocabulary of our TIR, and ways to read and rebuild it."""
