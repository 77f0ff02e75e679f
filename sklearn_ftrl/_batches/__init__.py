"""Rows that come in batches: their sources, the cache on disk, and shards."""
