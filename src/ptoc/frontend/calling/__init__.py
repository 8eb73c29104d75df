"""From a call of a decorated function to a compiled kernel."""
