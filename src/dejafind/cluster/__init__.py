"""Runs find, grep and wc on the workers of a Dask cluster. See docs/cluster.md.

client.py        DaskCluster, which the engine is given as a resource
tasks.py         places tasks on workers, and takes their results in order
job.py           one search as it is sent to the workers
relay.py         what Dask runs on a worker: it passes each task to a helper process
helper.py        that process
worker_cache.py  gives a worker's files to the engine, and indexes them in the worker's own pool
shares.py        cuts the operands of grep and wc into tasks
find.py, grep.py, wc.py   each has a job, and the client's merge of its results
"""
