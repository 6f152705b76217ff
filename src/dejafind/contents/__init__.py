"""The content index: how it is built and stored, and what it tells a search about each file."""
