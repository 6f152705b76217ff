"""What is remembered of contents: grams, past queries and counts."""
