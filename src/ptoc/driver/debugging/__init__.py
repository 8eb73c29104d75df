"""The checks that look for the line at which a value goes wrong: `debug_nans` and `compare`."""
