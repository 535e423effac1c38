"""From `probe`, through its firmware on a simulated board, to the system that `calibrate` writes."""

import re
import zlib

import pytest

from compiler.pipeline.model import load_model
from compiler.pipeline.staircase import compile_staircase
from compiler.pipeline.uses import uses_in
from compiler.schedule.options import Options
from compiler.target.resolve import resolve_target
from compiler.target.uses import HardwareUse, uses_of
from dse.calibration import fit
from dse.calibration.log import read_log
from tests.support.cli import cli
from tests.support.commands.broken_uses import break_use
from tests.support.exact import assert_bit_exact
from tests.support.firmware.cortex_m import linked_bytes
from tests.support.firmware.host_board import HostBoard
from tests.support.firmware.probed import MLPERF_TINY, calibrated, prediction_errors, unknown_board
from tests.support.shared import shared_model

NAMES = ("ethos-u55-128", "Ethos_U55_High_End_Embedded", "Shared_Sram")
FLAGS = ("--accelerator-config", NAMES[0], "--system-config", NAMES[1], "--memory-mode", NAMES[2])
DRIVER_CYCLES = 6000
RUNTIME_ALLOWANCE_BYTES = 80 << 10  # for TensorFlow Lite Micro, the driver and the board's own code


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("board") / "probe"
    assert cli("probe", *FLAGS, "--out", path).status == 0
    return path


@pytest.fixture(scope="module")
def board():
    return unknown_board(resolve_target(*NAMES).hardware, 1, other_bursts=True)


@pytest.fixture(scope="module")
def firmware(folder, board):
    return HostBoard(folder / "firmware", board, DRIVER_CYCLES)


@pytest.fixture(scope="module")
def log(firmware):
    return firmware.self_test()


@pytest.fixture
def no_search(monkeypatch):
    """For tests that are not about the memories."""
    monkeypatch.setattr(fit, "search_memories", lambda samples: (samples[0].target.platform, 0.1))
    monkeypatch.setattr(fit, "_evidence", lambda *_: fit.Evidence.UNDETERMINED)


def resealed(log, old, new):
    """As if the firmware had printed that."""
    texts = (re.sub(old, new, line.rpartition(" crc=")[0]) for line in log.splitlines())
    return "".join(f"{text} crc={zlib.crc32(text.encode()):08x}\r\n" for text in texts)


def calibrate(tmp_path, folder, content, *flags):
    (path := tmp_path / "serial.log").write_bytes(content.encode() if isinstance(content, str) else content)
    return cli("calibrate", path, "--programs", folder, "--out", tmp_path / "board.ini", *flags)


def test_the_probe_links_for_a_cortex_m55_in_256_kib_of_flash(folder):
    sizes = linked_bytes(folder / "firmware")
    assert sizes["code"] + sizes["DSE_IN_FLASH"] + RUNTIME_ALLOWANCE_BYTES <= 256 << 10
    assert sizes["data"] + sizes["DSE_IN_SRAM"] <= 64 << 10


def test_unknown_memories_are_found_well_enough_to_predict_mlperf_tiny(log, folder, board):
    result, target = calibrated(log, folder, board)
    assert set(result["uses"].values()) == {"works"} and target.hardware.lacks == ()
    assert result["driver_cycles"] == DRIVER_CYCLES
    stripes = result["thin_stripes"]
    assert stripes["estimated_cycles"] == pytest.approx(stripes["measured_cycles"], rel=0.05)
    for name in MLPERF_TINY:
        errors = prediction_errors(shared_model(name).read_bytes(), target, board, DRIVER_CYCLES)
        assert max(map(abs, errors)) < 0.05, name
    uncalibrated = prediction_errors(shared_model(name).read_bytes(), resolve_target(*NAMES), board, DRIVER_CYCLES)
    assert max(map(abs, uncalibrated)) > 0.1


def test_a_broken_use_is_named_and_programs_for_the_system_are_exact(firmware, folder, board, no_search, monkeypatch):
    use, original = HardwareUse.STRIPE_OVERLAP, shared_model("resnet8_int8").read_bytes()

    def smallest(hardware):
        return compile_staircase(load_model(original, "resnet8"), hardware, Options(steps=2)).export(0)

    assert use in uses_in(smallest(board))
    break_use(monkeypatch, use)
    result, target = calibrated(firmware.self_test(), folder, board)
    assert [name for name, verdict in result["uses"].items() if verdict != "works"] == result["lacks"] == [use]
    assert_bit_exact(smallest(target.hardware), original)
    with pytest.raises(AssertionError):
        assert_bit_exact(smallest(board), original)


def with_stamps(log):
    return "".join(
        f"[12:00:{at:02}.123] \x1b[1;32m<inf> app: {line}\x1b[0m\r\n" for at, line in enumerate(log.splitlines())
    )


def wrapped(log):
    return "".join(line[at : at + 80].rstrip() + "\n" for line in log.splitlines() for at in range(0, len(line), 80))


SAVED = {
    "stamps and colours": lambda log: with_stamps(log).encode(),
    "reset noise": lambda log: (
        b"\0\xff\xfe\x81*** Booting Zephyr OS ***\r\n" + log.replace("\r\n", "\r\nheap ok\r\n").encode()
    ),
    "UTF-16": lambda log: log.encode("utf-16"),
    "doubled returns": lambda log: log.replace("\r\n", "\r\r\n").encode(),
    "returns only": lambda log: log.replace("\r\n", "\r").encode(),
    "no line ends": lambda log: log.replace("\r\n", "").encode(),
    "wrapped": lambda log: wrapped(log).encode(),
    "late start": lambda log: log[700:].encode(),
    "reset half way": lambda log: (log[:3000] + log).encode(),
    "second boot cut off": lambda log: (log + log[:-900]).encode(),
    "older firmware first": lambda log: (resealed(log, "id=.", "id=0") + log).encode(),
    "one slow boot of three": lambda log: (log + log + resealed(log, " cycles=", " cycles=1")).encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_log_as_a_terminal_saves_it_says_the_same(save, log, tmp_path):
    clean, saved = (
        [each._replace(line=0) for each in read_log(data, tmp_path).results] for data in (log.encode(), save(log))
    )
    assert saved == clean and len(clean) > 20


def test_a_use_that_fails_in_one_boot_has_failed(log, folder, tmp_path, no_search):
    once = resealed(log, "(probe_use_column_wrap .*)status=pass", r"\1status=fail cause=outputs")
    done = calibrate(tmp_path, folder, once + log)
    assert done.status == 0 and "column_wrap failed" in done.err and "FAILED" in done.out
    assert "\nlacks=column_wrap\n" in (tmp_path / "board.ini").read_text()


def lines_of(log):
    return log.splitlines(keepends=True)


def first_result(log):
    return next(at for at, line in enumerate(lines_of(log), 1) if " result " in line)


@pytest.mark.parametrize(
    ("spoil", "line", "cause"),
    [
        (lambda log: "".join(lines_of(log)[:-4]), lambda log: len(lines_of(log)) - 4, "cut off after this line"),
        (lambda log: log[: log.rindex(" cycles=") + 10], lambda log: len(lines_of(log)) - 1, "cut off or damaged"),
        (lambda log: log.replace(" cycles=", " cycles=1", 1), first_result, "its crc does not match"),
        (lambda log: re.sub(".* result .* n=1/.*\n", "", log), first_result, "program 1 is missing"),
        (lambda log: log[: log.index(" result ") - 12], lambda log: first_result(log) - 1, "--without resumed_streams"),
        (lambda log: "\n*** Booting ***\nInference: 4,021 cycles\n", lambda _: 2, "nor is it the log of a probe"),
        (lambda log: b"\x80\0\xf8\x81\0x\xfe" * 50, lambda _: 1, "check the baud rate"),
        (lambda log: resealed(log, "dse/1", "dse/2"), lambda _: 1, "a later release"),
        (lambda log: resealed(log, "id=.", "id=x"), lambda log: first_result(log) + 1, "whose programs are not in"),
        (lambda log: resealed(log, r" cycles=\d+", " cycles=0"), lambda log: first_result(log) + 1, "counters"),
        (lambda log: resealed(log, " total=", " sum="), first_result, "no line that ethosu-dse's firmware prints"),
    ],
    ids=["cut", "mid-line", "damaged", "gap", "hung", "foreign", "baud", "newer", "other probe", "no counts", "fields"],
)
def test_a_cut_off_or_foreign_log_is_refused_with_line_and_cause(spoil, line, cause, log, folder, tmp_path):
    done = calibrate(tmp_path, folder, spoil(log))
    assert done.status == 2 and f"serial.log:{line(log)}: " in done.err and cause in done.err, done.err
    assert not (tmp_path / "board.ini").exists()


def test_no_use_is_blamed_if_the_control_fails_too(log, folder, tmp_path):
    done = calibrate(tmp_path, folder, resealed(log, "status=pass", "status=fail cause=outputs"))
    assert done.status == 1 and "probe_control failed" in done.err and "probe_use" not in done.err
    assert not (tmp_path / "board.ini").exists()


def test_a_chip_keeps_its_clock_and_memory_and_a_use_left_out_is_lacking(tmp_path, no_search):
    (tmp_path / "notes.txt").write_text("mine")
    assert cli("probe", *FLAGS, "--out", tmp_path).status == 0
    done = cli("probe", "--chip", "alif-e8-u85", "--memory", "ospi", "--without", "chaining", "--out", tmp_path)
    assert done.status == 0 and "DSE_IN_OSPI" in done.out, done.err
    assert not list(tmp_path.rglob("*unequal_factors*")) and (tmp_path / "notes.txt").exists()
    start = resolve_target("ethos-u85-256", None, None, [tmp_path / "vela.ini"])
    result, target = calibrated(HostBoard(tmp_path / "firmware", start.hardware).self_test(), tmp_path, start.hardware)
    assert list(result["uses"]) == uses_of(start.accelerator.family) and result["lacks"] == ["chaining"]
    assert target.platform.external.bytes_per_cycle * target.clock_hz == pytest.approx(332.8e6, rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ((), "name the board"),
        (("--chip", "alif-e8"), "a probe is for one NPU"),
        (("--chip", "himax-we2", "--accelerator-config", "ethos-u55-64"), "--chip fixes"),
        (("--chip", "alif-e7-hp", "--memory", "osp"), "did you mean ospi"),
        ((*FLAGS, "--without", "colum_wrap"), "did you mean column_wrap"),
        (FLAGS, "already has vela.ini"),
    ],
)
def test_probe_refuses_and_leaves_the_users_files(flags, cause, tmp_path):
    (tmp_path / "vela.ini").write_text("mine")
    done = cli("probe", *flags, "--out", tmp_path)
    assert done.status == 2 and cause in done.err, done.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_the_log_of_an_exported_self_test_calibrates_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    space = (
        f"accelerator: {NAMES[0]}, system: {NAMES[1]}, memory_mode: {NAMES[2]}, sram: 128 KiB, strategy: Performance"
    )
    models = ", ".join(str(shared_model(name)) for name in ("kws_dscnn_int8", "ad01_int8"))
    (tmp_path / "spec.yaml").write_text(f"workloads: [{models}]\nspace: {{{space}}}\nsteps: 2\n")
    assert cli("size", "spec.yaml", "--out", "run", "--jobs", 1).status == 0
    assert cli("export", "run").status == 0
    (exported,) = (tmp_path / "output").iterdir()
    board = unknown_board(resolve_target(*NAMES).hardware, 0)
    log = HostBoard(exported / "firmware", board, DRIVER_CYCLES).self_test()
    result, target = calibrated(log, tmp_path, board)
    assert result["uses"] == {} and result["start_system"] == NAMES[1]
    assert target.platform.overhead_cycles == pytest.approx(DRIVER_CYCLES, rel=0.2)
    assert target.platform.external.bytes_per_cycle == pytest.approx(board.external.bytes_per_cycle, rel=0.05)

    failed = calibrate(tmp_path, exported, resealed(log, "(kws.*)status=pass", r"\1status=fail cause=layers"))
    assert failed.status == 1 and "kws_dscnn_int8 failed" in failed.err and "ad01" not in failed.err
