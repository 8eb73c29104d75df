"""From tile IR to source for the cores of an Ascend chip."""
