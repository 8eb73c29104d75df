"""What each op must compute, written in NumPy alone, and the cases that hold a target to it."""
