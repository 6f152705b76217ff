"""The Blocked Read pipeline."""
