"""The grep and wc tasks."""
