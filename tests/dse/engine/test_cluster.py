"""A real Dask cluster, in processes of its own on the loopback interface."""

import os
import subprocess
import sys
import threading
from contextlib import ExitStack, closing
from pathlib import Path

import distributed
import psutil
import pytest

from compiler.support.errors import InputError
from dse.engine import cluster
from dse.engine.backend import ModelFile
from dse.engine.executor import Task
from dse.runs import bundles
from tests.support.processes import started_jobs, wait_until
from tests.support.sweeps import MadeUp, spec_of, sweep_points, swept

ROOT = Path(__file__).resolve().parents[3]
SPEC = {"memory_mode": ["Shared_Sram", "Sram_Only"], "flash_bandwidth": ["50 MB/s", "100 MB/s"]}


@pytest.fixture(scope="module")
def loopback():
    with ExitStack() as stack:
        empty = distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", protocol="tcp")
        stack.enter_context(empty)
        flags = ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", "worker", empty.scheduler_address, *flags]
        for _ in range(2):
            worker = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, stderr=subprocess.DEVNULL)
            stack.enter_context(worker)
            stack.callback(worker.kill)
        wait_until(lambda: len(empty.scheduler.workers) == 2)
        yield empty.scheduler_address


def test_a_cluster_that_loses_a_worker_gives_the_same_points(loopback, tmp_path):
    def kill_a_dask_worker():
        wait_until(lambda: len(started_jobs(tmp_path / "log")) >= 4)
        psutil.Process(started_jobs(tmp_path / "log")[0]).parent().kill()

    killer = threading.Thread(target=kill_a_dask_worker)
    killer.start()
    backend = MadeUp(log=str(tmp_path / "log"), delay_s=0.2)
    points = sweep_points(spec_of(space=SPEC), tmp_path / "cluster", backend, scheduler=loopback)
    killer.join()
    assert points == sweep_points(spec_of(space=SPEC), tmp_path / "local", MadeUp())


def test_a_crash_on_the_cluster_costs_only_its_own_points(loopback, tmp_path):
    points = sweep_points(spec_of(space={"sram": "8K"}), tmp_path, MadeUp(fault="crash"), scheduler=loopback)
    assert [b",error," in line for line in points.splitlines()[1:]] == [False, True, False, False]


def test_workers_of_another_version_are_refused(loopback, tmp_path, monkeypatch):
    executor = cluster.DaskExecutor(loopback, 60)
    monkeypatch.setattr(cluster, "compiler_hash", lambda: "other")
    model = ModelFile("0", "model", b"")
    with closing(executor), pytest.raises(InputError, match="another version"):
        list(executor.run([Task(max, 0, model, "ethos-u55-64")]))
    with pytest.raises(InputError, match="another version"):
        sweep_points(spec_of(), tmp_path / "run", MadeUp(), scheduler=loopback)
    assert not (tmp_path / "run").exists()


def test_a_lost_scheduler_is_an_error_both_during_a_batch_and_before_the_next(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_TIMEOUT_S", 4)  # for which the client also tries to reconnect
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", protocol="tcp"
    ) as own:
        tasks = [Task(max, 0, ModelFile("0", "model", b""), "ethos-u55-64")]
        stopper = threading.Thread(target=lambda: (wait_until(lambda: own.scheduler.tasks), own.close()))
        with closing(cluster.DaskExecutor(own.scheduler_address, 60)) as executor:
            stopper.start()
            for _ in range(2):
                with pytest.raises(InputError, match="lost the scheduler"):
                    list(executor.run(tasks))
        stopper.join()


def test_without_dask_the_message_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match='pip install "distributed'):
        cluster.DaskExecutor("unused", 60)


@pytest.mark.parametrize(("threads", "size"), [(2, 8), (10, 5), (200, 1)])
def test_batches_hold_each_task_once_and_leave_no_thread_idle(threads, size):
    tasks = [Task(print, None, ModelFile(str(index % 2), "model", b""), "ethos-u55-32") for index in range(100)]
    batches = list(cluster._batches(tasks, threads))
    assert sorted(index for batch in batches for index in batch) == list(range(100))
    assert max(map(len, batches)) == size
    assert all(len({tasks[index].model for index in batch}) == 1 for batch in batches)


@pytest.mark.parametrize("fault", ["", "crash"])
def test_bundles_from_a_cluster_give_the_same_points(loopback, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(bundles, "FEWEST_VARIANTS", 4)
    spec = spec_of(space=SPEC | {"accelerator": ["u55-32", "u55-64"]})
    with swept(spec, tmp_path / "cluster", MadeUp(fault=fault, once=str(tmp_path / "once")), scheduler=loopback) as run:
        assert len(run.ready.points) >= 7
    assert (tmp_path / "cluster/points.csv").read_bytes() == sweep_points(spec, tmp_path / "local", MadeUp())
