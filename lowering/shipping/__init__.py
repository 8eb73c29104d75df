"""The host code around emitted kernels: one C entry for each, and the files that make it part of a project."""
