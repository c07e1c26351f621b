"""Loop rewrites that both vector units share: tile operations, reductions and jumps."""
