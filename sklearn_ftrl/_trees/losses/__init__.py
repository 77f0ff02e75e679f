"""The losses that boosted trees minimise: one loss, one class."""
