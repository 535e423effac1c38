import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

from compiler.support.errors import InputError
from compiler.support.units import Delay
from compiler.target.vela_ini.settings import KEYS, Part
from dse.spec.amend import Amendments
from dse.spec.axes import AXES
from dse.spec.metrics import METRICS
from dse.spec.reader import CPU_KEYS, SEARCH_KEYS, SPEC_KEYS, read_spec, spec_from_document
from dse.spec.schema import schema_text
from dse.spec.sweep import Compiler, Constraint, Strategy
from dse.spec.workloads import WORKLOAD_KEYS
from dse.spec.writer import spec_document
from tests.support.damage import damaged_copies
from tests.support.sweeps import spec_of

ROOT = Path(__file__).resolve().parents[3]
FULL = """\
name: always-on
workloads:
  - zoo:ds_cnn
  - model: new models/v\u00e9w.tflite
    name: vww
    rate: 5 Hz
    deadline: 20 ms
    preserve_inputs: true
config: [soc.ini]
sram_reserve: 4 KiB
space:
  accelerator: [ethos-u55-32, ethos-u55-128]
  system: My_Soc
  memory_mode: [Shared_Sram, Sram_Only]
  sram: {from: 16 KiB, to: 64 KiB, step: 16 KiB}
  strategy: [Size, Performance]
  clock: [200 MHz, 400 MHz]
  flash_latency: [100 ns, 200 ns]
  cascading: [true, false]
objectives: [latency, sram, macs]
constraints: {latency: <= 10 ms, clock: ">= 100 MHz"}
search: {sampler: nsga2, trials: 5000, time: 10 min, seed: 3}
cpu: {clock: 160 MHz, cycles: {TRANSPOSE: 1200}, allow_fallback: false}
"""
FORMS = {
    "crlf": FULL.replace("\n", "\r\n"),
    "tabs": FULL.replace("  ", "\t").replace(": ", ":\t").replace("\n", "\t\n"),
    "names": FULL.replace("ethos-u55-32", "U55-32")
    .replace("ethos-u55-128", "Ethos_U55_128")
    .replace("My_Soc", "my-soc"),
    "case": FULL.replace("memory_mode", "Memory-Mode").replace("Size", "SIZE").replace("nsga2", "NSGA-II"),
    "units": FULL.replace("16 KiB", "0x4000").replace("64 KiB", "65_536").replace("200 MHz", "200e6"),
    "windows path": FULL.replace("new models/", ".\\new models\\"),
    "quoted windows path": FULL.replace("new models/v\u00e9w.tflite", '".\\new models\\v\u00e9w.tflite"'),
    "decomposed accent": FULL.replace("\u00e9", "e\u0301"),
    "glob": FULL.replace("v\u00e9w.tflite", "*.tflite"),
    "unquoted limit": FULL.replace('">= 100 MHz"', ">= 100 MHz"),
    "spaced limit": FULL.replace('">= 100 MHz"', ">=  .1 GHz"),
    "column for metric": FULL.replace("latency: <=", "Latency-MS: <="),
    "cycles with their unit": FULL.replace("1200", "1200 Cycles"),
    "no sign": FULL.replace("<= 10 ms", "0.01 s"),
    "list for range": FULL.replace("{from: 16 KiB, to: 64 KiB, step: 16 KiB}", "[16K, 32K, 48K, 64K, 16384]"),
    "count": FULL.replace("step: 16 KiB", "count: 4"),
    "zoo as a key": FULL.replace("zoo:ds_cnn", "zoo: DS-CNN"),
    "full-width letters": FULL.replace("Size", "\uff33ize"),
    "switch words": FULL.replace("[true, false]", "[on, No]"),
    "velas words": FULL.replace("accelerator:", "accelerator-config:").replace("strategy:", "optimise:"),
}


@pytest.fixture
def read(tmp_path):
    (tmp_path / "new models").mkdir()
    (tmp_path / "new models" / "v\u00e9w.tflite").touch()
    (tmp_path / "soc.ini").write_text("[System_Config.My_Soc]\ninherit=Ethos_U55_Deep_Embedded\n")

    def read_text(text, encoding="utf-8", models=()):
        (tmp_path / "spec.yaml").write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return read_spec(tmp_path / "spec.yaml", models)

    return read_text


def test_a_full_spec(read, tmp_path):
    spec = read(FULL)
    kws, vww = spec.workloads
    assert (kws.name, vww.name, vww.rate_hz, vww.deadline_s, vww.preserve_inputs) == ("ds_cnn", "vww", 5, 0.02, True)
    assert Path(vww.model) == tmp_path / "new models" / "v\u00e9w.tflite"
    assert spec.space["sram"] == (16384, 32768, 49152, 65536)
    assert spec.space["flash_latency"] == (Delay(seconds=1e-7), Delay(seconds=2e-7))
    assert spec.constraints == (Constraint("latency", "<=", 10), Constraint("clock", ">=", 1e8))
    assert (spec.sram_reserve_bytes, spec.search.time_s, spec.cpu.cycles) == (4096, 600, {"TRANSPOSE": 1200})


def test_only_workloads_are_required(read):
    spec = read("workloads: zoo:resnet8")
    assert (spec.name, spec.objectives) == ("spec", ("latency", "sram", "macs"))
    assert spec.space["accelerator"] == ("ethos-u55-32", "ethos-u55-64", "ethos-u55-128", "ethos-u55-256")
    assert (spec.space["sram"], spec.space["strategy"]) == ((None,), (Strategy.PERFORMANCE,))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_spec(read, form):
    assert read(FORMS[form]) == read(FULL)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_every_encoding_gives_the_same_spec(read, encoding):
    assert read(FULL, encoding) == read(FULL)


def test_the_resolved_spec_reads_back(read):
    spec = read(FULL.replace("space:", "space:\n  compiler: [native, {old: soc.ini}]"))
    assert spec.space["compiler"][1] == Compiler("old", str(Path(spec.path).parent / "soc.ini"))
    document = json.loads(json.dumps(spec_document(spec)))
    assert spec_from_document(document, spec.path, spec.config_texts) == spec


@pytest.mark.parametrize("stem", ["ve\u0301w", "net ", "\u2018net\u2019", "n" * 210])
def test_a_name_that_came_from_a_file_reads_back_unchanged(read, tmp_path, stem):
    (tmp_path / f"{stem}.tflite").touch()
    spec = read("workloads: '*.tflite'\nspace: {compiler: {\u2018 old \u2019: soc.ini}}")
    assert (spec.workloads[0].name, spec.space["compiler"][0].name) == (stem, "old")
    assert spec_from_document(json.loads(json.dumps(spec_document(spec))), spec.path, {}) == spec


def test_all_errors_come_at_once_with_their_lines(read):
    wrong = FULL
    for old, new in [
        ("zoo:ds_cnn", "zoo:ds_cnm"),
        ("v\u00e9w.tflite", "vww.tflite"),
        ("sram_reserve", "sram_reserv"),
        ("ethos-u55-128", "ethos-u55-127"),
        ("My_Soc", "My_Sock"),
        ("step: 16 KiB", "step: 1,000"),
        ("clock: [200 MHz, 400 MHz]", "strategy: Size"),
        ("macs]", "mac]"),
    ]:
        wrong = wrong.replace(old, new)
    with pytest.raises(InputError) as error:
        read(wrong)
    expected = {
        3: "did you mean ds_cnn",
        4: "did you mean v\u00e9w.tflite",
        10: "did you mean sram_reserve",
        12: "did you mean ethos-u55-128",
        13: "did you mean My_Soc",
        15: "'1,000' is ambiguous",
        17: "strategy is repeated; it first stands on line 16",
        20: "did you mean macs",
    }
    lines = str(error.value).splitlines()
    assert len(lines) == len(expected)
    for text, (line, cause) in zip(lines, expected.items(), strict=True):
        assert f"spec.yaml:{line}: " in text
        assert cause in text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("space: {sram: [1,000]}", "'1,000' is ambiguous"),
        ("space: {sram: [1,5 MB]}", "'1,5 MB' is ambiguous"),
        ("constraints: {latency: <= 2,5 ms}", "ambiguous"),
        ("constraints: {latency: }", "latency: has no value"),
        ("space: {sram:4096}", "needs a space after its colon"),
        ("space: {sram: [auto, 4K]}", "auto cannot stand beside sizes"),
        ("space: {sram: []}", "has no value"),
        ("space: {sram: {from: 1, to: 1 GiB, step: 1}}", "the limit is 100,000"),
        ("space: {sram: {from: 8K, to: 4K, step: 1K}}", "`to` is below `from`"),
        ("space: {sram: {from: 0, to: 4K, count: 3, scale: log}}", "`from` must be above zero"),
        ("space: {sram: {from: 1K, to: 4K}}", "a range is"),
        ("space: {flash_latency: [64, 100 ns]}", "every latency in cycles"),
        ("space: {bus_share: 50}", "more than the whole"),
        ("space: {bus_share: 1e-12}", "at least 0.1%"),
        ("constraints: {load: <= 80}", "'80' is more than the whole"),
        ("space: {sram: [1024,000]}", "'1024,000' is ambiguous"),
        ("space: {sram: {from: 1K, to: 4K, step: auto, count: 3}}", "a range is"),
        ("space:\n  accelerator: u55-32, u55-64", "a list goes in .brackets."),
        ("objectives: latency, sram", "a list goes in .brackets."),
        ("space:\nsram: 64K", "spec.yaml:3: spec: sram belongs under `space`"),
        ("Deadline: 10 ms", "belongs under `workloads`"),
        ("space: [a]", "should be a mapping"),
        ("config: spec.yaml", "spec.yaml:1: .*stands before any"),
        ("name: " + "[" * 2000, "limit of 16 levels"),
        ("name: &a [1]\nspace: [" + "*a, " * 200 + "]", "limit of 100 aliases"),
        ("name: &a [*a]", "should be one value"),
        ("name: 'open", r"spec.yaml:\d: not valid YAML"),
        ("#" * 2**20, "larger than the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_their_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(f"workloads: zoo:ds_cnn\n{text}")


def test_models_from_the_command_line_replace_the_workloads(read, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "net.tflite").touch()
    spec = read("workloads: missing.tflite", models=[f"{tmp_path}/?/net.tflite", "zoo:resnet8"])
    assert [workload.name for workload in spec.workloads] == ["a_net", "b_net", "resnet8"]


def test_a_name_may_hold_joined_emoji():
    assert spec_of(name="\U0001f468\u200d\U0001f3a8").name == "\U0001f468\u200d\U0001f3a8"


def test_a_name_is_the_same_however_its_accents_are_stored():
    assert spec_of(name="cafe\u0301").name == "caf\u00e9"


def test_workloads_need_distinct_names():
    with pytest.raises(InputError, match="2 workloads are called ds_cnn"):
        spec_of(workloads=["zoo:ds_cnn", "zoo:ds_cnn"])


def test_limits_read_alike_in_a_tight_list_and_on_the_command_line(read):
    flags = Amendments(constraints=["Flash-Bandwidth<=1GB/s", "flash_bandwidth >= 5 MB/s", "flash-bandwidth:<2GB/s"])
    typed = read("workloads: zoo:ds_cnn\nconstraints: {flash_bandwidth: [<=1GB/s,>=5MB/s,<2GB/s]}").constraints
    assert [(each.comparison, each.limit) for each in typed] == [("<=", 1e9), (">=", 5e6), ("<", 2e9)]
    assert flags.apply(spec_of()).constraints == typed


def test_a_logarithmic_range():
    spec = spec_of(space={"sram": {"from": "16K", "to": "256K", "count": 5, "scale": "log"}})
    assert spec.space["sram"] == (16384, 32768, 65536, 131072, 262144)


def test_default_objectives_are_the_resources_that_vary():
    space = {"accelerator": "u55-64", "system": ["Alif_HP_OSPI", "Alif_HP_MRAM"], "bus_share": [0.5, 1]}
    assert spec_of(space=space).objectives == ("latency", "sram", "bus_share", "flash_bandwidth")


def test_damage_gives_only_input_errors(read):
    refused = 0
    for data in damaged_copies(FULL.encode(), 200):
        try:
            assert read(data).workloads
        except InputError:
            refused += 1
    assert 100 < refused < 200


def test_the_schema_knows_every_key_and_accepts_the_shipped_specs():
    schema = json.loads(schema_text())
    keys = schema["properties"]
    assert set(keys) == set(SPEC_KEYS)
    assert (tuple(keys["search"]["properties"]), tuple(keys["cpu"]["properties"])) == (SEARCH_KEYS, CPU_KEYS)
    assert tuple(keys["workloads"]["anyOf"][0]["anyOf"][1]["properties"]) == WORKLOAD_KEYS
    for text in (FULL, *(path.read_text() for path in (ROOT / "sweeps").glob("*.yaml"))):
        jsonschema.validate(yaml.safe_load(text), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(FULL.replace("clock:", "clok:")), schema)


def test_the_manual_names_every_key_and_its_examples_are_valid(read):
    manual = (ROOT / "docs" / "spec.md").read_text(encoding="utf-8")
    axes = [name for name in AXES if name not in KEYS[Part.SYSTEM] and name not in KEYS[Part.MODE]]
    assert [name for name in (*SPEC_KEYS, *METRICS, *axes) if f"`{name}`" not in manual] == []
    examples = re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)
    assert examples
    assert all(read(example).workloads for example in examples)
