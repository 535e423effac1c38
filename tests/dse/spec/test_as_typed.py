"""A spec with triggers, chains, headroom and memories means the same however it is typed and saved."""

import pytest

from compiler.support.errors import InputError
from dse.spec.reader import read_spec, spec_from_document
from dse.spec.writer import spec_document

CLEAN = """workloads:
  - {model: zoo:ds_cnn, name: person, rate: 5 Hz}
  - {model: zoo:resnet8, name: face, after: person, probability: 2.5%, interruptible: true, weights_in: ospi}
chains:
  - {name: visitor, path: [person, face], deadline: 150 ms}
headroom: {time: 20%, sram: 30%, flash: 30%}
together: true
runtime: none
memories:
  mram: {kind: mram, size: [512 B, 1 MiB], bandwidth: 400 MB/s, latency: 150 ns}
  ospi: {kind: serial_flash}
space:
  resident_weights: [false, true]
"""
TYPED = """Workloads:
\t- {model: zoo:ds_cnn, name: person, rate: 5Hz}
\t- {model: zoo:resnet8, name: face, After: Person, probability: 2.5\u00a0%, interruptible: yes, weights in: OSPI}
chains: {name: visitor, path: [Person,FACE], deadline: 0.15 s}   # from the porch to the bell
headroom: {Time: 0.2, SRAM: 30 %, flash: 30 percent}
together: Yes
runtime: None
memories:
\tmram: {size: [512 bytes, 8 Mbit], bandwidth: 3.2 Gbit/s, latency: 0.15 \u00b5s}
\tospi: {type: Serial Flash}
space:
\tresident-weights: [no, yes]"""


def read(folder, data):
    (folder / "spec.yaml").write_bytes(data)
    return spec_document(read_spec(folder / "spec.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_it_reads_as_the_clean_one(tmp_path, encoding):
    assert read(tmp_path, TYPED.replace("\n", "\r\n").encode(encoding)) == read(tmp_path, CLEAN.encode())


def test_a_saved_spec_may_have_the_bare_sizes_that_a_typed_one_may_not(tmp_path):
    saved = read(tmp_path, CLEAN.encode())
    assert saved["memories"]["mram"]["size"] == [512, 2**20]
    assert spec_document(spec_from_document(saved, str(tmp_path / "spec.yaml"), {})) == saved


@pytest.mark.parametrize(
    ("clean", "typed", "line", "cause"),
    [
        ("2.5%", "2,5%", 3, "ambiguous"),
        ("2.5%", "2.5", 3, "more than the whole"),
        ("time: 20%", "time: 20", 6, "write a percentage"),
        ("{time: 20%, sram: 30%, flash: 30%}", "\ntime: 20%", 7, "belongs under .*`headroom`"),
        ("  resident_weights", "resident_weights", 13, "belongs under `space`"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_line(tmp_path, clean, typed, line, cause):
    with pytest.raises(InputError, match=rf"spec\.yaml:{line}: .*{cause}"):
        read(tmp_path, CLEAN.replace(clean, typed).encode())
