"""Joins the stages, one file for each kind of search."""
