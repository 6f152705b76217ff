"""The watcher: one process that follows the changes in some trees, and workers that answer searches there.

server.py is the loop, tracker.py turns a tree's events into news, and worker.py runs the ordinary command
with that news at hand. engine/warm_cache.py is what a search makes of it. docs/watch.md gives the reasons.
"""
