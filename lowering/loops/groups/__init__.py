"""Kernels whose cores wait for one another. On the CPU the cores are coroutines, which take turns on one thread.

Each core's function keeps all its state in a frame, and returns when it has to wait. A scheduler calls it again.
"""
