"""Frames and arrays in, typed columns out."""
