import multiprocessing

import pytest

N_WORKERS = 3
SETTINGS = {
    # By default, a cluster gives up a killed worker that has not started again within 15 s.
    "distributed.deploy.lost-worker-timeout": "1h",
    "distributed.worker.profile.enabled": False,
}
# Even without a dashboard, the scheduler would ask for port 8787, and warn if that is taken.
ANY_PORT = {"dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture(scope="package")
def shared_client():
    """Worker processes on the loopback interface, and a client that is not the default."""
    dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
    can_fork = "forkserver" in multiprocessing.get_all_start_methods()
    method = {"distributed.worker.multiprocessing-method": "forkserver"} if can_fork else {}
    with dask.config.set(SETTINGS | method):
        if can_fork:  # The slow imports then run once, and not at each start of a worker.
            slow = ["distributed", "dask.dataframe", "sklearn.metrics", "sklearn.ensemble"]
            distributed.utils.get_mp_context().set_forkserver_preload(slow)
        with (
            distributed.LocalCluster(
                N_WORKERS, threads_per_worker=1, host="127.0.0.1", **ANY_PORT
            ) as cluster,
            distributed.Client(
                cluster, set_as_default=False, direct_to_workers=True
            ) as client,
        ):
            yield client


@pytest.fixture
def client(shared_client):
    """The client, once any worker that an earlier test has killed is back."""
    shared_client.cluster.scale(N_WORKERS)
    shared_client.wait_for_workers(N_WORKERS, timeout=120)
    return shared_client
