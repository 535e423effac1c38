import json
import random
from xml.etree import ElementTree

import pytest

from tests.support.cli import cli
from tests.support.saved_runs import FILES, EditableRun


@pytest.fixture
def compare(tmp_path):
    folders = (tmp_path / str(number) for number in range(100))

    def compare_runs(new, *flags, base=None):
        return cli("compare", (base or EditableRun()).write(next(folders)), new.write(next(folders)), *flags)

    return compare_runs


def cases(done):
    assert done.status == 1, done.err
    return json.loads(done.out)["regressions"]


def automatic(*steps):
    """With one workload and one strategy. Each step is its SRAM and its cycles."""
    run = EditableRun()
    run.manifest["spec"]["space"]["sram"] = ["auto"]
    first = run.where(strategy="Performance")[0]
    cells = ("design", "program_hash", "sram_budget_bytes", "sram_bytes")
    run.points = [first | dict.fromkeys(cells, sram) | {"cycles": cycles} for sram, cycles in steps]
    return run


def write_verdicts(folder, run, first_verdict):
    programs = list(dict.fromkeys(f"x,{row['workload']},{row['program_hash']}" for row in run.points))
    rows = [f"{programs[0]},{first_verdict}", *(f"{program},true,true," for program in programs[1:])]
    header = "design,workload,program_hash,passed,values_compared,finding"
    (folder / "verify.csv").write_text("\n".join([header, *rows, ""]))


def test_equal_runs_pass_in_any_row_order(compare):
    shuffled = EditableRun()
    random.Random(0).shuffle(shuffled.points)
    shuffled.layers.reverse()
    done = compare(shuffled)
    assert (done.status, done.out.split("\n")[-2]) == (0, "No regression.")


@pytest.mark.parametrize(
    ("column", "measure"),
    [
        ("cycles", "cycles"),
        ("sram_bytes", "sram"),
        ("alone_min_sram_bytes", "min_sram"),
        ("flash_bytes", "flash"),
        ("flash_read_bytes", "traffic"),
    ],
)
def test_each_measure_has_its_threshold(compare, column, measure):
    assert [compare(EditableRun().scale(column, factor)).status for factor in (0.5, 1.009)] == [0, 0]
    worse = EditableRun().scale(column, 1.02)
    assert {(case["cause"], *case["worsened"]) for case in cases(compare(worse, "--json"))} == {("program", measure)}
    assert compare(worse, "--threshold", f"{measure}=3%", "--threshold", "0").status == 0


def test_one_more_cpu_operator_is_a_regression_and_its_layer_is_named(compare):
    base, new = EditableRun(), EditableRun()
    base.set(base.where(), cpu_ops="10", npu_ops="3")
    new.set(new.where(), cpu_ops="11", npu_ops="2").set(
        [row for row in new.layers if row["source"] == "3"], runs_on="cpu"
    )
    case = cases(compare(new, "--json", "--threshold", "50", base=base))[0]
    assert [(layer["source"], layer["decisions"]) for layer in case["layers"]] == [
        (3, {"runs_on": {"base": "npu", "new": "cpu"}})
    ]
    assert compare(new, "--threshold", "cpu_ops=off", base=base).status == 0


@pytest.mark.parametrize("status", ["does_not_fit", "invalid", "error", "missing"])
def test_a_lost_point_is_a_regression_and_a_gained_one_is_none(compare, status):
    lost = EditableRun()
    lost.set(lost.points[:1], status=status, cycles="", program="", program_hash="")
    lost.points = lost.points[status == "missing" :]
    assert [case["status"] for case in cases(compare(lost, "--json"))] == [status]
    assert compare(EditableRun(), base=lost).status == 0


def test_a_program_that_the_simulator_rejected_comes_first_however_fast(tmp_path):
    new = EditableRun().scale("cycles", 0.5)
    new.scale("cycles", 2, new.where("autoencoder"))
    folder = new.write(tmp_path / "new")
    write_verdicts(folder, new, "false,true,3 outputs differ")
    first = cases(cli("compare", EditableRun().write(tmp_path / "base"), folder, "--json"))[0]
    assert (first["status"], first["reason"]) == ("wrong", "3 outputs differ")
    assert cli("compare", tmp_path / "accepted", folder, "--accept").status == 2


def test_a_program_whose_values_were_not_compared_is_not_wrong_but_a_lost_verdict_is_refused(tmp_path):
    folder = EditableRun().write(tmp_path / "run")
    write_verdicts(folder, EditableRun(), ",false,no reference kernel")
    assert cli("compare", folder, folder).status == 0
    (folder / "verify.csv").write_text("".join((folder / "verify.csv").read_text().splitlines(True)[:-1]))
    assert "verify.csv: lacks a program" in cli("compare", folder, folder).err


def test_moving_steps_are_compared_at_the_budgets_of_the_baseline(compare):
    base = automatic((1000, 900), (2000, 500), (4000, 100))
    assert compare(automatic((900, 900), (1500, 500), (3000, 100), (9000, 50)), base=base).status == 0
    found = cases(compare(automatic((1100, 900), (2000, 500), (4016, 90)), "--json", base=base))
    assert [(case["sram_budget_bytes"], case["status"]) for case in found] == [(1000, "does_not_fit"), (4000, "ok")]
    assert found[1]["worsened"] == {"cycles": {"base": 100, "new": 500, "change": 4}}


def test_changed_inputs_are_named_before_any_change(compare):
    new = EditableRun().scale("cycles", 1.5)
    new.manifest["models"]["ds_cnn"]["sha256"] = "f" * 64
    assert {(case["cause"], len(case["layers"])) for case in cases(compare(new, "--json"))} == {("input", 0)}
    system = json.loads(json.dumps(next(iter(new.manifest["systems"].values()))))
    system["external"]["bytes_per_cycle"] = 0.5
    new.set(new.points, system_hash="other").manifest["systems"] = {"other": system}
    out = compare(new).out
    assert out.index("model file of ds_cnn") < out.index("external.bytes_per_cycle from 1.0 to 0.5") < out.index("%")


@pytest.mark.parametrize(
    ("hashes", "cause"),
    [
        (["codegen_hash"], "program"),
        (["timing_hash"], "estimator"),
        (["timing_hash", "codegen_hash"], "program and estimator"),
    ],
)
def test_the_cause_of_a_changed_program(compare, hashes, cause):
    new = EditableRun().scale("cycles", 1.5)
    new.manifest |= dict.fromkeys(hashes, "changed")
    assert {case["cause"] for case in cases(compare(new, "--json"))} == {cause}


def test_an_axis_that_one_run_lacks_is_at_its_default_there(compare):
    new = EditableRun()
    slow = EditableRun().scale("cycles", 2).points
    new.manifest["axis_columns"].append("cascading")
    new.set(new.points, cascading="true").add(slow, cascading="false")
    assert compare(new).status == 0
    new.points = new.points[len(slow) :]
    done = compare(new)
    assert done.status == 1
    assert "only the new run has the axis cascading, at false" in done.out


def test_two_compilers_of_one_run_can_be_paired(tmp_path):
    run = EditableRun()
    run.add(EditableRun().scale("cycles", 4).points, compiler="vela")
    run.manifest["compilers"]["vela"] = "5.2.0"
    folder = run.write(tmp_path / "run")
    done = cli("compare", folder, folder, "--base-compiler", "vela", "--new-compiler", "native", "--json")
    assert (done.status, json.loads(done.out)["measures"]["cycles"]["mean_change"]) == (0, pytest.approx(-0.5))
    assert cli("compare", folder, folder, "--base-compiler", "native", "--new-compiler", "vela").status == 1
    assert "did you mean vela?" in cli("compare", folder, folder, "--new-compiler", "velo").err


def test_all_the_compilers_of_a_run_are_in_one_table_over_the_same_points(tmp_path):
    run, failing = EditableRun(), EditableRun().scale("cycles", 0.25)
    failing.set(failing.where("autoencoder"), status="does_not_fit")
    run.add(EditableRun().scale("cycles", 4).points, compiler="vela").add(failing.points, compiler="old")
    run.manifest["compilers"] |= {"vela": "5.2.0", "old": "4.5.0"}
    folder, path = run.write(tmp_path / "run"), tmp_path / "out.md"
    for _ in range(2):
        assert cli("compare", folder, "--markdown", path).status == 0
    assert "| cycles | 0% | +300.0% | -75.0% |" in path.read_text()
    assert "| points that work | 8 | 8 | 4 |" in path.read_text()
    found = json.loads(cli("compare", folder, "--base-compiler", "vela", "--json").out)
    assert (list(found["compilers"]), found["common_points"]) == (["vela", "native", "old"], 4)
    assert found["compilers"]["native"]["measures"]["cycles"]["mean_change"] == pytest.approx(-0.75)
    assert cli("compare", folder, "--accept").status == 2
    assert "only one compiler" in cli("compare", EditableRun().write(tmp_path / "one")).err


def test_more_flash_is_blamed_only_on_layers_that_account_for_it(compare):
    def grown(weight_bytes):
        new = EditableRun()
        for rows, column, more in (
            (new.where(), "flash_bytes", 5004),
            (new.where(), "constant_bytes", 5000),
            (new.where(), "command_bytes", 4),
            ([row for row in new.layers if row["source"] == "1"], "flash_command_read_bytes", 4),
            ([row for row in new.layers if row["source"] == "4"], "flash_weight_read_bytes", weight_bytes),
        ):
            for row in rows:
                row[column] = str(int(row[column]) + more)
        return " ".join(compare(new).out.split())

    assert "bytes of flash: constants +5,000, commands +4" in grown(0) and "- layer" not in grown(0)
    assert "about +4,096 bytes of flash" in grown(4096) and "layer 4 " in grown(4096) and "layer 1 " not in grown(4096)


def test_runs_with_nothing_in_common(compare):
    other = EditableRun()
    done = compare(other.set(other.points, accelerator="ethos-u55-32"))
    assert (done.status, done.out) == (2, "")
    assert "share no value of accelerator" in done.err


def test_markdown_and_junit_keep_names_as_text(compare, tmp_path):
    name = "<img src=x> a|b @someone [c](http://d) \x1b"
    new = EditableRun().scale("cycles", 1.5)
    new.set([row for row in new.layers if row["source"] == "2"], cycles="900000", name=name)
    assert compare(new, "--markdown", tmp_path / "out.md", "--junit", tmp_path / "out.xml").status == 1
    text = (tmp_path / "out.md").read_text()
    assert text.startswith("### Verdict\n\n4 points regressed") and "| cycles | +22.5% |" in text
    assert not any(raw in text for raw in ("<img", "a|b", "@someone", "[c]", "http://", "\x1b"))
    suite = ElementTree.parse(tmp_path / "out.xml").getroot()[0]
    assert (suite.get("tests"), suite.get("failures"), len(suite.findall("*/failure"))) == ("8", "4", 4)
    assert name[:-1] in suite.find("*/failure").text


def test_accepting_makes_a_baseline_but_never_replaces_other_files(tmp_path):
    first, second = EditableRun().write(tmp_path / "a"), EditableRun().scale("cycles", 2).write(tmp_path / "b")
    (first / "results.sqlite").write_text("precious")
    baseline = tmp_path / "results" / "baseline"
    assert cli("compare", baseline, first, "--accept").status == 0
    assert {path.name for path in baseline.iterdir()} == set(FILES)
    assert [cli("compare", baseline, second, *flags).status for flags in ((), ["--accept"], ())] == [1, 0, 0]
    assert cli("compare", first, second, "--accept").status == 2
    assert cli("compare", first, second).status == 1


def without_last_row(text):
    return "".join(text.splitlines(keepends=True)[:-1])


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("run.json", lambda text: text[:100], "run.json: is damaged"),
        ("run.json", lambda text: "[]", "run.json: is damaged"),
        ("run.json", lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "format 99"),
        ("run.json", lambda text: json.dumps(json.loads(text) | {"systems": {}}), "a system that run.json lacks"),
        ("points.csv", lambda text: text[:-60], "points.csv:9: has "),
        ("points.csv", lambda text: text[:-1], "points.csv:9: is cut short"),
        ("points.csv", without_last_row, "has 7 points, and run.json counts 8"),
        ("points.csv", lambda text: text.splitlines(True)[0], "has 0 points, and run.json counts 8"),
        ("points.csv", lambda text: without_last_row(text) + text.splitlines(True)[1], "holds other points"),
        ("points.csv", lambda text: text.replace(",ok,", ",invalid,", 1), "holds other points"),
        ("points.csv", lambda text: text.replace(",ds_cnn,", ",other,"), "holds other points"),
        ("points.csv", lambda text: text.replace(",65536,", ",64k,"), "points.csv:2: has a figure that is no number"),
        ("points.csv", lambda text: "", "points.csv:1: has no column"),
        ("layers.csv", without_last_row, "layers of a program of"),
        ("layers.csv", lambda text: text.splitlines(True)[0], "layers.csv: has 0 of the"),
        ("layers.csv", lambda text: text.replace("\np", "\nq"), "holds programs that points.csv lacks"),
    ],
)
def test_a_damaged_run_is_refused_by_every_command(tmp_path, file, damage, message):
    whole, damaged = (EditableRun().write(tmp_path / name) for name in "ab")
    (damaged / file).write_text(damage((damaged / file).read_text()))
    for arguments in ((whole, damaged), (damaged, whole), (whole, damaged, "--accept")):
        done = cli("compare", *arguments)
        assert (done.status, message in done.err) == (2, True), done.err
    assert message in cli("history", whole, damaged).err
    assert cli("compare", whole, whole).status == 0


def test_junit_holds_only_what_xml_allows(compare, tmp_path):
    name = "a\uffff\ufffe\x01\x0b\U0001f600"
    base, new = EditableRun().rename(name), EditableRun().scale("cycles", 2).rename(name)
    assert compare(new, "--junit", tmp_path / "out.xml", base=base).status == 1
    assert ElementTree.parse(tmp_path / "out.xml").find(".//failure/..").get("classname") == "a????\U0001f600"


@pytest.mark.parametrize("flags", [("--threshold", "cylces=1"), ("--threshold", "-1"), ("--threshold", "much")])
def test_a_bad_threshold_is_refused(compare, flags):
    done = compare(EditableRun(), *flags)
    assert (done.status, "--threshold" in done.err) == (2, True)
