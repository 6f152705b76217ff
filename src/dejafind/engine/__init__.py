"""Joins the stages. It has one entry each for find, grep, wc and index, which commands and the API share."""
