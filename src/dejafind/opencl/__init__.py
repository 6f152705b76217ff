"""Runs wc's count and grep's search for fixed strings on an OpenCL device. See docs/opencl.md.

device.py   choosing a device, and each thread's queue and buffers
kernels.cl  the loops
wc.py, grep.py   stand-ins for the C kernels, with the same methods and results
"""
