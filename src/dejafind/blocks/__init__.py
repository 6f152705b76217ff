"""The Blocked Read pipeline: reads inputs into large blocks, and runs a task on each. See pipeline.py."""
