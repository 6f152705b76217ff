"""Regexes as GNU grep and GNU find read them: POSIX's syntaxes, a locale's classes, and the longest match.

Start at patterns.py.
"""
