import pytest

from sklearn_ftrl.data import batch_cache, batch_stream


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    """Make small data take several shards, and put even small arrays on disk."""
    monkeypatch.setattr(batch_stream, "SHARD_ROWS", 600)
    monkeypatch.setattr(batch_cache, "MIN_MAPPED_BYTES", 1024)


@pytest.fixture(scope="package")
def client():
    """Three worker processes on the loopback interface, and a client that is not default."""
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=3, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster, set_as_default=False, direct_to_workers=True) as client,
    ):
        yield client
