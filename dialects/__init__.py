"""The IR: what each op means, the three dialects, and how they are read and built."""
