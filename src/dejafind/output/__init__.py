"""Turns results into the bytes that the peers print."""
