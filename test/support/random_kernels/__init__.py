"""Random Python kernels, and what the same text does when it runs eagerly on NumPy.

To cover a new feature, add a kind to `expressions.py` or `statements.py`, and its NumPy meaning to `eager.py`.
"""
