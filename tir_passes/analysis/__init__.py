"""Questions that passes ask about a kernel. Nothing here changes it."""
