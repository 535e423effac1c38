import os

import pytest

from dse.engine.cache import DiskCache
from dse.engine.fingerprint import hash_sources
from dse.engine.native import NativeBackend
from tests.support.sweeps import MadeUp, spec_of, sweep_points, swept


@pytest.fixture
def compiled_jobs(tmp_path, monkeypatch):
    """Sweeps into a new folder, and counts the jobs that had to be compiled."""
    monkeypatch.setenv("ETHOSU_DSE_CACHE_DIR", str(tmp_path / "cache"))
    results = set()

    def count(use_cache=True, **space):
        log = tmp_path / f"{len(list(tmp_path.iterdir()))}.log"
        log.touch()
        points = sweep_points(spec_of(space=space), log.with_suffix(""), MadeUp(log=str(log)), use_cache=use_cache)
        results.add(points if not space else None)
        assert len(results - {None}) <= 1
        return len(log.read_text().split())

    return count


def test_the_cache_serves_another_folder_unless_it_is_ignored(compiled_jobs):
    assert [compiled_jobs(False), compiled_jobs(), compiled_jobs(), compiled_jobs(False)] == [4, 4, 0, 4]


def test_hardware_that_agrees_in_cycles_shares_its_work(compiled_jobs):
    assert compiled_jobs(memory_mode="Sram_Only", clock=["100 MHz", "1 GHz"], flash_bandwidth=["1 MB/s", "2 MB/s"]) == 4
    assert (
        compiled_jobs(
            accelerator="u55-64", clock=["100 MHz", "200 MHz"], flash_latency=64, flash_bandwidth=["10 MB/s", "20 MB/s"]
        )
        == 3
    )


def test_a_damaged_entry_is_replaced(compiled_jobs, tmp_path):
    compiled_jobs()
    first, second, *_ = (tmp_path / "cache" / "records").iterdir()
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:-1])
    assert [compiled_jobs(), compiled_jobs()] == [2, 0]


def test_a_cache_that_cannot_be_written_stops_nothing(compiled_jobs, tmp_path):
    (tmp_path / "cache").write_text("a file")
    assert [compiled_jobs(), compiled_jobs()] == [4, 4]


def test_an_edited_compiler_meets_no_old_result(compiled_jobs, monkeypatch):
    compiled_jobs()
    monkeypatch.setattr(MadeUp, "version", lambda self: "newer")
    assert compiled_jobs() == 4


def test_the_source_hash_sees_an_edit_but_not_line_ends(tmp_path):
    (tmp_path / "compiler" / "deep").mkdir(parents=True)
    hashes = []
    for text in (b"x = 1\n", b"x = 1\r\n", b"x = 2\n"):
        (tmp_path / "compiler" / "deep" / "a.py").write_bytes(text)
        hashes.append(hash_sources(tmp_path, ["compiler"]))
    assert hashes[0] == hashes[1] != hashes[2]


def test_the_least_recently_used_go_first(tmp_path):
    (tmp_path / "theirs.txt").write_bytes(bytes(1000))
    cache = DiskCache(tmp_path, limit_bytes=350)
    for age, key in enumerate("abc"):
        cache.put(key, bytes(100))
        os.utime(tmp_path / f"{key}.record", (age, age))
    cache.get("a")
    cache.put("d", bytes(100))
    assert sorted(path.stem for path in tmp_path.iterdir()) == ["a", "c", "d", "theirs"]


def test_a_real_staircase_survives_storage():
    with swept(spec_of(workloads="zoo:ds_cnn", space={"accelerator": "u55-64"}, steps=3)) as run:
        program = run.designs[0].programs[0]
        compiled = NativeBackend().compile(program.compiler_job.job, run.models["ds_cnn"])
        assert run.staircase(program) == compiled.staircase
