"""Wootz beside its peers. docs/performance.md gives the method, and `make bench` runs it."""
