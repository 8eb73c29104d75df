"""Records what a kernel's Python code does as `pto_tensor` IR."""
