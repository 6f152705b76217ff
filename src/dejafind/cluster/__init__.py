"""Runs find, grep and wc on the workers of a Dask cluster. See docs/cluster.md.

link.py     the client's side of Dask: placing tasks, and taking their results in order
relay.py    what Dask runs on a worker: it hands each task to a helper process
helper.py   that process, and the Job whose methods are the tasks
memory.py   a worker's pool, and the indexing of its share
shares.py   cuts the operands of grep and wc into tasks
find.py, grep.py, wc.py   one Job each, and the client's merge
"""
