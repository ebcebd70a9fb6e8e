"""The run behind docs/performance.md.

It is a package because multiprocessing imports any other main module again in each worker, and every
contestant would then be charged for the memory of all the libraries.
"""
