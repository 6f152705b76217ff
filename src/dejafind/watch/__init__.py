"""Follows the changes in a tree, and reports which of its files a search must stat.

tracker.py turns inotify's events into entries of journal.py, and tree.py schedules that work. server/ runs
them, engine/warm_cache.py applies what they report, and docs/watch.md gives the reasons.
"""
