"""A seeded run of faults against real server processes. `make chaos` is the long one."""
