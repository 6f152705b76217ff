"""What the server knows of one tree: its names, ignore verdicts, stamps and text, kept current by events.

tree_model.py joins the parts, and is where to start. watch/ decides which trees have a model, and when its
background work runs. docs/internals/guards.md gives the hazards and their guards.
"""
