"""A Dask cluster of separate processes on this machine."""

import threading

import psutil
import pytest
from distributed import Client, LocalCluster

import pgmkit as pk
from tests.cases import county, disease_map, table
from tests.sampling.test_interruptions import when_sampling

pytestmark = pytest.mark.filterwarnings("ignore::pgmkit.ConvergenceWarning")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        yield client


def same(a, b):
    return a.idata["posterior"].equals(b.idata["posterior"])


def test_chains_with_jumps_give_the_local_draws(client):
    model, executor = county(table()), client.get_executor(pure=False)
    assert same(model.fit(seed=1, draws=30, executor=executor), model.fit(seed=1, draws=30))


def test_a_batch_gives_the_local_draws(client):
    models = {seed: disease_map(table(4, seed=seed)) for seed in (1, 2)}
    remote = pk.fit_many(models, client.get_executor(pure=False), seed=1)
    assert all(same(remote[name], model.fit(seed=1)) for name, model in models.items())


def test_a_killed_worker_loses_nothing(client):
    model, killed = disease_map(table(4)), []
    local = model.fit(seed=1, draws=4_000)

    def kill_its_worker(chain):
        killed.append(chain.parent())
        killed[0].kill()
        chain.kill()

    killer = threading.Thread(target=when_sampling, args=(psutil.Process(), kill_its_worker))
    killer.start()
    remote = model.fit(seed=1, draws=4_000, executor=client.get_executor(pure=False))
    killer.join()
    assert not killed[0].is_running()
    assert same(remote, local)
