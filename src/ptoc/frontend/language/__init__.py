"""The names that a kernel is written with."""
