"""The tests and benchmarks that need a real GPU, and the bundle that takes them to one."""
