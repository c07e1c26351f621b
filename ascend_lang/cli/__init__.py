"""The `ascend-lang` command."""
