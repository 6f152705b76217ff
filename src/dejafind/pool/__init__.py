"""A crash-safe memory-mapped store."""
