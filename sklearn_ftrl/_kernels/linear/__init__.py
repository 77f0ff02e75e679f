"""FTRL's kernels."""
