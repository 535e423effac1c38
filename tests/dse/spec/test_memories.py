"""The `memories` of a spec, and `weights_in`."""

import pytest

from compiler.support.errors import InputError
from dse.spec.reader import read_spec, spec_from_document
from dse.spec.variants import every_variant
from dse.spec.writer import spec_document

TWO = """memories:
  mram: {size: [512 KiB, 1 MiB], latency: 150 ns}
  ospi: {kind: serial_flash, bandwidth: [100 MB/s, 200 MB/s]}
"""


def read(folder, text, workload="zoo:ds_cnn"):
    (folder / "spec.yaml").write_text(f"workloads: [{workload}]\n{text}")
    return read_spec(folder / "spec.yaml")


def test_each_figure_is_an_axis_and_keeps_its_bytes_a_second(tmp_path):
    spec = read(tmp_path, TWO + "space: {accelerator: [u55-128, u65-256], memory_mode: Shared_Sram}")
    variants = list(every_variant(spec))
    rates = {round(each.platform.further[0].bytes_per_cycle * each.platform.clock_hz) for each in variants}
    assert (len(variants), rates) == (8, {100e6, 200e6})
    assert {"memory_size", "flash_bandwidth"} <= set(spec.objectives)


def test_a_saved_spec_reads_back_the_same(tmp_path):
    spec = read(tmp_path, TWO + "space: {resident_weights: [no, yes]}", "{model: 'zoo:ds_cnn', weights_in: OSPI+mram}")
    again = spec_from_document(spec_document(spec), spec.path, {})
    assert (list(again.space.items()), again.workloads) == (list(spec.space.items()), spec.workloads)
    assert spec.workloads[0].weights_in == ("ospi", "mram")


@pytest.mark.parametrize(
    ("text", "workload", "line", "cause"),
    [
        (TWO, "{model: 'zoo:ds_cnn', weights_in: opsi}", 1, "unknown memory 'opsi'.*ospi"),
        ("", "{model: 'zoo:ds_cnn', weights_in: mram}", 1, "no `memories`"),
        ("memories:\n  mram: {size: 0}", "zoo:ds_cnn", 3, "size"),
        ("memories:\n  mram: {size: [1 MiB, 0 KiB]}", "zoo:ds_cnn", 3, "size"),
        ("memories:\n  mram: {bandwidth: 0 MB/s}", "zoo:ds_cnn", 3, "bandwidth"),
        ("memories:\n  fast: {kind: fram}", "zoo:ds_cnn", 3, "unknown kind of memory 'fram'"),
        ("memories:\n  fast: {size: 1 MiB}", "zoo:ds_cnn", 3, "`kind` is missing"),
        ("memories:\n  mram: {latency: 150}", "zoo:ds_cnn", 3, "write 150 ns or 150 cycles"),
        ("memories:\n  mram: {latency: {from: 50, to: 150, count: 3}}", "zoo:ds_cnn", 3, "write 50 ns or 50 cycles"),
        ("memories:\n  mram: {size: [512, 1024]}", "zoo:ds_cnn", 3, "only 512 bytes"),
        (TWO, "{model: 'zoo:ds_cnn', weights_in: }", 1, "has no value"),
        (TWO, "{model: 'zoo:ds_cnn', weights_in: SRAM}", 1, "resident_weights"),
        ("memories:\n  sram: mram", "zoo:ds_cnn", 3, "under `space`"),
        (TWO + "space: {flash_bandwidth: 50 MB/s}", "zoo:ds_cnn", 5, "replaces the system's memory"),
    ],
)
def test_a_wrong_memory_is_refused_with_its_line(tmp_path, text, workload, line, cause):
    with pytest.raises(InputError, match=rf"spec\.yaml:{line}: .*{cause}"):
        read(tmp_path, text, workload)
