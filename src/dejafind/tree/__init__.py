"""Walking a tree, remembering its names, and the rules of freshness."""
