"""The resident process that answers commands: its life cycle, its threads, and what it takes on."""
