"""What a `T.Parallel` loop means, on either path: its accesses, dependences and reductions."""
