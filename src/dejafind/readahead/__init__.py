"""Context readahead."""
