"""From tile IR to source for an Ascend vector core."""
