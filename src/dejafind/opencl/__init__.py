"""Runs wc's count and grep's search for fixed strings on an OpenCL device. See docs/opencl.md.

backend.py  OpenClBackend, which the engine is given as a resource
device.py   chooses a device, and keeps each thread's queue and buffers
kernels.cl  the loops
wc.py, grep.py   stand-ins for the C kernels, with the same methods and results
"""
