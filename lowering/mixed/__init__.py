"""Mixed kernels: from each style in which they are written to the one form that back ends see."""
