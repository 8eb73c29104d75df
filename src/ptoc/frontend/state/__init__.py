"""The Python state that a kernel's code can reach: what it is, and whether it has changed."""
