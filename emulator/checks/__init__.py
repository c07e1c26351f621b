"""The checks that watch a running program."""
