import pytest
from distributed import Client, LocalCluster

import dask


@pytest.fixture(scope="session")
def client():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        # The scheduler serves HTTP even with no dashboard, and would take port 8787.
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster, set_as_default=False) as connected:
        yield connected


@pytest.fixture
def on_cluster(client):
    with dask.config.set(scheduler=client):
        yield
