"""Regexes, globs and file types. Does no I/O."""
