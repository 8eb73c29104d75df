"""IR text that releases wrote."""
