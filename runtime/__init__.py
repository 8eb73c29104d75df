"""Argument checks, and one executor for each target."""
