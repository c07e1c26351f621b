"""From a file's bytes to tokens, with its includes read and its macros expanded."""
