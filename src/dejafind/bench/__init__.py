"""Benchmarks against peers, behind `deja bench`."""
