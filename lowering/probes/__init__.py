"""Adds ops to a kernel that show the result of each of the user's ops, for `debug_nans` and `compare`.

A probe prints a value to the check that is listening. A capture stores it in an array, which works on a device too.
"""
