import pytest

from sklearn_ftrl._batches import cache as batch_cache
from sklearn_ftrl._batches import stream as batch_stream


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """Make small data take several shards, and put even small arrays on disk."""
    monkeypatch.setattr(batch_stream, "SHARD_ROWS", 600)
    monkeypatch.setattr(batch_cache, "MIN_MAPPED_BYTES", 1024)
