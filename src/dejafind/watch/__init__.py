"""Decides which trees have a model, and runs the work that keeps each ready for the next search.

trees.py is the entry, tree.py has the life of one tree, and catch_up.py the work.
"""
