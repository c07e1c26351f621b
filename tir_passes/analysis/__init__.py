"""Questions about a kernel, each answered in one place. See docs/architecture.md."""
