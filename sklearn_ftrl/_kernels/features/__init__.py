"""Kernels that derive features: target statistics, words and hashes."""
