import json

import pytest

from compiler.support.errors import InputError
from dse.spec.reader import read_spec, spec_from_document
from dse.spec.sweep import NO_HEADROOM, Chain, Headroom
from dse.spec.triggers import mean_rates_hz
from dse.spec.writer import spec_document

DOORBELL = """\
workloads:
  - {model: zoo:ds_cnn, name: classify, after: Face, probability: 0.5}
  - {model: zoo:ds_cnn, name: person, rate: 5 Hz}
  - {model: zoo:ds_cnn, name: face, after: person, probability: 2%, interruptible: yes}
  - {model: zoo:ds_cnn, name: idle}
chains:
  - {name: visitor, path: [person, face, classify], deadline: 150 ms}
headroom: {sram: 30%, flash: 7 %}
"""


@pytest.fixture
def read(tmp_path):
    def reader(text):
        (tmp_path / "spec.yaml").write_text(text)
        return read_spec(tmp_path / "spec.yaml")

    return reader


def test_the_application_is_read_and_stored_whole(read):
    spec = read(DOORBELL)
    assert spec.chains == (Chain(name="visitor", path=("person", "face", "classify"), deadline_s=0.15),)
    assert spec.headroom == Headroom(time=0.2, sram=0.3, flash=0.07)
    assert [each.interruptible for each in spec.workloads] == [False, False, True, False]
    assert mean_rates_hz(spec.workloads) == pytest.approx([0.05, 5, 0.1, 0])
    assert spec_from_document(json.loads(json.dumps(spec_document(spec))), spec.path, {}) == spec


@pytest.mark.parametrize(
    ("text", "headroom"),
    [("none", NO_HEADROOM), ("0", NO_HEADROOM), ("", Headroom()), ("150%", Headroom(time=1.5, sram=1.5, flash=1.5))],
)
def test_one_value_is_the_headroom_of_every_kind(read, text, headroom):
    assert read(f"workloads: zoo:ds_cnn\nheadroom: {text}\n").headroom == headroom


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("after: person", "after: persn", ":4: after: unknown workload 'persn'; did you mean person"),
        ("rate: 5 Hz", "after: classify", ":4: after: face after person after classify after face is a cycle"),
        ("after: person", "after: face", ":4: after: face after face is a cycle"),
        ("after: person", "after: person, rate: 1 Hz", ":4: after: face has a `rate` of its own"),
        ("after: person, ", "", ":4: probability: needs `after`"),
        ("2%", "2", ":4: probability: '2' is more than the whole"),
        ("[person, face,", "[person, fase,", ":7: chains: unknown workload 'fase'"),
        ("[person, face,", "[person,", ":7: chains: classify does not come after person; it comes after face"),
        ("path: [person, face, classify], ", "", ":7: chains: needs a `path`"),
        ("name: visitor", "name: face", ":7: chains: a workload is already called face"),
        ("30%", "30", ":8: sram: '30' is ambiguous"),
    ],
)
def test_a_mistake_is_named_once_with_its_line(read, old, new, message):
    with pytest.raises(InputError) as caught:
        read(DOORBELL.replace(old, new))
    assert message in str(caught.value)
    assert "\n" not in str(caught.value)
