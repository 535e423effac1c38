"""A grid that workers evaluate in bundles gives the files, and does the compiling, of one that goes job by job."""

import sqlite3
from collections import Counter
from contextlib import closing, nullcontext

import pytest

from compiler.support.quick_classes import replace
from dse.engine.cache import CacheInvitation, DiskCache
from dse.runs import bundles
from dse.runs.render.tables import write_points
from dse.runs.run import open_run
from dse.sweep.watcher import Watcher
from tests.support.processes import started_jobs
from tests.support.sweeps import TINY, MadeUp, rows_of, spec_of, swept

TABLES = ("points.csv", "designs.csv", "layers.csv")
SPACE = {
    "accelerator": ["u55-128", "u55-64", "u85-256"],
    "memory_mode": ["Shared_Sram", "Sram_Only"],
    "clock": ["400 MHz", "100 MHz", "200 MHz"],
    "resident_weights": [False, True],
    "sram": ["2K", "16K", "64K"],
    "strategy": ["Performance", "Energy"],
}
SPEC = {"workloads": [TINY | {"rate": "5 Hz"}, TINY | {"name": "other", "seed": 1}], "space": SPACE}
VARIANTS = 36


@pytest.fixture(autouse=True)
def small_grids_are_bundled(monkeypatch, tmp_path):
    monkeypatch.setattr(bundles, "FEWEST_VARIANTS", 4)
    monkeypatch.setenv("ETHOSU_DSE_CACHE_DIR", str(tmp_path / "cache"))


class Tally(Watcher):
    def finished(self, tally, interrupted):
        self.counts = +tally


def sweep(folder, spec=SPEC, fault="", **options):
    """The tables, the jobs that were started, the run's own count, and the variants that came in bundles."""
    log, tally = folder.with_suffix(".log"), Tally()
    log.unlink(missing_ok=True)
    backend = MadeUp(log=str(log), has_cpu_work=True, fault=fault)
    with swept(spec_of(**spec), folder, backend, tally, **{"jobs": 2, **options}) as run:
        bundled = len(run.ready.points)
    return [(folder / name).read_bytes() for name in TABLES], len(started_jobs(log)), tally.counts, bundled


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return sweep(tmp_path_factory.mktemp("plain") / "run", jobs=0)


def test_bundles_give_the_same_run_and_compile_nothing_twice(tmp_path, plain):
    assert sweep(tmp_path / "run") == (*plain[:3], VARIANTS)
    with open_run(tmp_path / "run") as run:
        write_points(run, tmp_path / "again.csv")
    assert (tmp_path / "again.csv").read_bytes() == plain[0][0]
    assert sweep(tmp_path / "run") == (plain[0], 0, Counter(resumed=plain[1]), VARIANTS)


@pytest.mark.parametrize("is_shared", [True, False])
def test_the_cache_is_filled_whether_or_not_the_workers_see_it(tmp_path, plain, monkeypatch, is_shared):
    puts, put = [], DiskCache.put
    monkeypatch.setattr(DiskCache, "put", lambda *given: (puts.append(given), put(*given)))
    if not is_shared:
        monkeypatch.setattr(DiskCache, "invitation", lambda _: nullcontext(CacheInvitation("elsewhere", 1 << 30)))
    sweep(tmp_path / "first", use_cache=True)
    assert (len(puts), len(list((tmp_path / "cache/records").iterdir()))) == (0 if is_shared else plain[1], plain[1])
    assert sweep(tmp_path / "second", use_cache=True) == (plain[0], 0, Counter(cached=plain[1]), VARIANTS)
    with open_run(tmp_path / "second") as run:
        assert run.is_exhaustive


@pytest.mark.parametrize("fault", ["crash", "bug"])
def test_a_fault_costs_only_its_own_points_and_the_next_run_tries_again(tmp_path, fault):
    spec = SPEC | {"space": SPACE | {"clock": "100 MHz", "resident_weights": False, "strategy": "Size"}}
    sweep(tmp_path / "run", spec, fault, use_cache=True)
    for row in rows_of(tmp_path / "run/points.csv"):
        assert (row["status"] == "error") == (row["accelerator"] == "ethos-u55-64")
    tables, jobs, *_ = sweep(tmp_path / "run", spec, use_cache=True)
    assert (tables, jobs) == (sweep(tmp_path / "plain", spec, jobs=0)[0], 4)


def test_a_damaged_record_is_compiled_again(tmp_path, plain):
    sweep(tmp_path / "run")
    with closing(sqlite3.connect(tmp_path / "run/results.sqlite")) as database, database:
        database.execute("UPDATE records SET record = substr(record, 1, 50) WHERE rowid = 1")
    assert sweep(tmp_path / "run")[:2] == (plain[0], 1)
    with open_run(tmp_path / "run") as run:
        assert run.is_exhaustive


def test_workers_with_other_code_only_compile(tmp_path, plain, monkeypatch):
    monkeypatch.setattr(bundles, "tool_hash", lambda: "other")
    assert sweep(tmp_path / "run") == plain


def test_ready_rows_do_not_outlive_their_spec(tmp_path):
    with swept(spec_of(**SPEC), tmp_path, MadeUp(), jobs=2) as run:
        assert run.ready.points
        assert not replace(run, designs=run.designs[:1]).ready.points


def test_each_clock_has_its_own_cpu_time_in_the_layers(tmp_path):
    sweep(tmp_path / "run", SPEC, jobs=0)
    layers = {row["program"]: row["cpu_ms"] for row in rows_of(tmp_path / "run/layers.csv") if row["runs_on"] == "cpu"}
    points = [row for row in rows_of(tmp_path / "run/points.csv") if row["program"]]
    assert len({row["cpu_ms"] for row in points}) > 2
    assert all(layers[row["program"]] == row["cpu_ms"] for row in points)
