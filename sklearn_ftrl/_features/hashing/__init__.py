"""Hashing named fields into a sparse matrix."""
