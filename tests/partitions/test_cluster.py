"""A real dask.distributed cluster, with worker processes on loopback."""

import socket
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster

from silvasite.core.errors import InputError
from silvasite.core.jobs import cluster as our_cluster
from silvasite.core.tools import TOOLS
from streams import assert_same_figures, assert_same_layer, read

pytestmark = pytest.mark.slow


def local_cluster(workers, **options):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=50,
        **options,
    )


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as running:
        yield running


@pytest.fixture(scope="module")
def arguments(county, models):
    sources = {"climate": Path("climate"), "dem": Path("dem.tif")}
    return {"stands": Path("stands.gpkg"), **sources, "saved_models": models, "partition_size": 250}


def assert_same_results(folder, found, wanted):
    assert_same_figures(found, wanted)
    assert found["grades"] == wanted["grades"] and found["streaming"] == wanted["streaming"]
    for name in ("site_quality", "mortality_risk"):
        assert_same_layer(*(read(folder / run / "results.gpkg", name) for run in ("there", "here")))


def test_results_are_the_local_run_s_even_if_a_worker_is_killed(
    cluster, arguments, county, tmp_path, monkeypatch
):
    monkeypatch.chdir(county)  # the workers stay where they were started
    wanted = TOOLS["assess"](**arguments, output=tmp_path / "here").run()
    remote = TOOLS["assess"](
        **arguments, output=tmp_path / "there", scheduler=cluster.scheduler_address
    )
    with Client(cluster, set_as_default=False) as client:
        client.get_task_stream()
        assert_same_results(tmp_path, remote.run(), wanted)
        done = [task for task in client.get_task_stream() if "partition" in task["key"]]
        assert len(done) == 6 and len({task["worker"] for task in done}) == 2

    stages, killed = [], []

    def kill_a_busy_worker(event):
        if event.kind == "stage":
            stages.append(event.text)
        elif event.kind == "progress" and "partitions" in "".join(stages[-1:]) and not killed:
            for nanny in cluster.workers.values():  # one partition is done, and others are not
                if not killed and cluster.scheduler.workers[nanny.worker_address].processing:
                    killed.append(nanny.pid)
                    psutil.Process(nanny.pid).kill()

    for _ in range(4):  # on a busy machine, all partitions may end before the first is reported
        assert_same_results(tmp_path, remote.run(kill_a_busy_worker), wanted)
        if killed:
            break
    assert killed and not psutil.pid_exists(killed[0])


def test_a_worker_that_cannot_see_an_input_says_so(cluster, county, tmp_path):
    dem = tmp_path / "dem.tif"
    dem.write_bytes((county / "dem.tif").read_bytes())
    tool = TOOLS["join-environment"](
        stands=county / "stands.gpkg",
        dem=dem,
        output=tmp_path / "out.parquet",
        scheduler=cluster.scheduler_address,
    )
    with pytest.raises(InputError, match=r"dem\.tif"):
        tool.run(lambda event: dem.unlink() if "partitions" in event.text else None)
    assert not list(tmp_path.iterdir())


def test_no_workers_no_scheduler_and_no_dask_are_explained(county, tmp_path, monkeypatch):
    def run(address):
        options = {"output": tmp_path / "out.gpkg", "scheduler": address}
        TOOLS["site-form"](stands=county / "stands.gpkg", **options).run()

    monkeypatch.setattr(our_cluster, "WAIT_S", 1)
    with local_cluster(0, processes=False, protocol="tcp") as empty:
        with pytest.raises(InputError, match="has no workers"):
            run(empty.scheduler_address)
        empty.scale(1)
        empty.wait_for_workers(1)
        run(empty.scheduler_address)
        assert read(tmp_path / "out.gpkg", "out").site_grade.notna().mean() > 0.8
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run(address)
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(InputError, match="needs Dask"):
            run(address)
