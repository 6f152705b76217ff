"""The Blocked Read pipeline: reads inputs into large blocks, and runs a task on each.

pipeline.py      `run`, the entry point, with its contract
block.py         what a task is given, and the free buffers
text_sources.py  turns an input into jobs. direct.py, excerpts.py and conversions.py have the rarer sources
archives/        unpacks compressed files
urls.py          tells a URL from a path, and opens it as a stream
jobs.py          what a job is, and what the jobs of a run share
pieces.py        cuts a pipe or a stream at line ends, or reads only the ranges that a ReadPlan lists
large_files.py   reads a large file on many threads at once; mapped.py maps it
waiting.py       waits for a pipe until it has input or the run ends
threads.py       decides which thread runs what; parking.py keeps idle ones for the server
defaults.py      the sizes
"""
