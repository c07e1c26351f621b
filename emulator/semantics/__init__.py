"""C++17's rules for scalars, shared by constants, scalar code, vector functions and threads."""
