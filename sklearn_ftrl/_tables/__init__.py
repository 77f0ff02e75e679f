"""Frames and dicts in, features out."""
