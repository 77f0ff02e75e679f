"""Fitted trees as plain arrays, and their prediction."""
