import json
import statistics

import pytest

from compiler.pipeline.replay import replay_compiled
from compiler.target.resolve import resolve_target
from tests.support.cli import cli
from tests.support.shared import shared_model, shared_path
from tests.support.sweeps import rows_of


def table(tmp_path, *rows, header="compiled,cycles"):
    path = tmp_path / "board.csv"
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return path


def compiled(name="ra8p1_mlperf_kws_vela420"):
    return shared_path(f"measurements/compiled/{name}.tflite")


@pytest.mark.parametrize("start", ["Ethos_U55_Renesas_RA8P1", "Ethos_U55_High_End_Embedded"])
def test_the_renesas_rows_improve_when_left_out_and_the_ini_gives_the_fitted_cycles(start, tmp_path):
    folder = shared_path("measurements")
    header, *lines = (folder / "measurements.csv").read_text().splitlines()
    path = table(tmp_path, *([line] for line in lines if "RA8P1" in line), header=header)
    (tmp_path / "compiled").symlink_to(folder / "compiled")
    ini = tmp_path / "new" / "board.ini"
    done = cli("calibrate", path, "--config", folder / "systems.ini", "--system", start, "--out", ini, "--json")
    assert done.status == 0, done.err
    result = json.loads(done.out)
    rows = result["residuals"]
    before, left_out = (
        statistics.mean(abs(row[key] / row["measured_cycles"] - 1) for row in rows)
        for key in ("before_cycles", "left_out_cycles")
    )
    assert len(rows) == 5
    assert left_out < before
    target = resolve_target("u55-256", result["system"], "Shared_Sram", [ini])
    for row in rows:
        cycles = replay_compiled((folder / "compiled" / row["name"]).read_bytes(), target.hardware).cycles
        assert cycles + target.platform.overhead_cycles == pytest.approx(row["fitted_cycles"], rel=0.002)


def test_one_measurement_determines_nothing_and_the_output_says_so(tmp_path):
    done = cli("calibrate", table(tmp_path, (compiled(), 150_000)), "--name", "my board")
    assert done.status == 0
    assert done.out.count("is not determined") == 5
    assert "[System_Config.Ethos_U55_my_board]" in done.out
    assert "150,000" in done.out


def test_rows_may_differ_in_memory_mode(tmp_path):
    rows = (compiled(), 60_000, "Sram_Only"), (compiled(), 200_000, "Shared_Sram")
    done = cli("calibrate", table(tmp_path, *rows, header="compiled,cycles,memory mode"), "--json")
    assert [row["fitted_cycles"] for row in json.loads(done.out)["residuals"]] == pytest.approx([6e4, 2e5], rel=0.05)


def test_a_memory_that_no_row_uses_keeps_its_values(tmp_path):
    ini = tmp_path / "board.ini"
    done = cli("calibrate", table(tmp_path, (compiled(), 60_000)), "--memory-mode", "Sram_Only", "--out", ini)
    assert "no measurement uses the second port" in done.err
    fitted = resolve_target("u55-256", "Ethos_U55_Calibrated", "Shared_Sram", [ini])
    assert fitted.platform.external == resolve_target("u55-256").platform.external


def test_only_an_earlier_result_is_overwritten(tmp_path):
    path, ini = table(tmp_path, (compiled(), 150_000)), tmp_path / "board.ini"
    assert [cli("calibrate", path, "--out", ini).status for _ in range(2)] == [0, 0]
    ini.write_text("[System_Config.Mine]")
    done = cli("calibrate", path, "--out", ini)
    assert (done.status, ini.read_text()) == (2, "[System_Config.Mine]")


def test_bad_rows_are_named(tmp_path):
    (tmp_path / "cut.tflite").write_bytes(compiled().read_bytes()[:5000])
    for model, message in (
        ("missing.tflite", "cannot be read"),
        ("cut.tflite", "cut.tflite"),
        (shared_model("kws_dscnn_int8"), "has no ethos-u operator"),
        (compiled("rnnoise_INT8_vela500_u65-256"), "is for ethos-u65-256, but the first row for ethos-u55-256"),
    ):
        done = cli("calibrate", table(tmp_path, (compiled(), 150_000), (model, 150_000)))
        assert (done.status, done.out) == (2, "")
        assert "board.csv:3: " in done.err
        assert message in done.err


def test_an_ethos_u85_board_is_recovered_with_sram_faster_than_one_port(tmp_path):
    (tmp_path / "true.ini").write_text(
        "[System_Config.True]\ninherit=System_Config.Ethos_U85_SYS_DRAM_Mid\nDram_clock_scale=0.2\n"
    )
    rows = {
        (row["compiled"], row["memory_mode"])
        for row in rows_of(shared_path("measurements/u85/measurements.csv"))
        if row["accelerator"] == "ethos-u85-1024" and row["group"] in ("fvp_sweep", "fvp_memory_mode")
    }
    measured = [
        (path, replay_compiled(path.read_bytes(), board.hardware).cycles, mode)
        for name, mode in sorted(rows)
        if (path := shared_path("measurements/u85") / name).exists()
        for board in [resolve_target("u85-1024", "True", mode, [tmp_path / "true.ini"])]
    ]
    path, ini = table(tmp_path, *measured, header="compiled,cycles,memory_mode"), tmp_path / "board.ini"
    done = cli("calibrate", path, "--system", "Ethos_U85_SYS_DRAM_Mid", "--out", ini)
    assert done.status == 0, done.err
    fitted = resolve_target("u85-1024", "Ethos_U85_Calibrated", "Shared_Sram", [ini]).platform
    assert [memory.bytes_per_cycle for memory in fitted.memories] == pytest.approx([32, 3.2], rel=0.1)
