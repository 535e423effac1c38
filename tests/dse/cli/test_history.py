import json
import random
import re

import pytest

from tests.support.browser import open_browser, open_page
from tests.support.cli import cli
from tests.support.saved_runs import EditableRun


def nights(tmp_path, edit, count=30):
    folders = []
    for night in range(count):
        run = EditableRun()
        run.manifest |= {"commit": f"c{night:02}", "created": f"2026-01-{night + 1:02}T02:00:00+00:00"}
        edit(run, night)
        folders.append(run.write(tmp_path / f"night{night:02}"))
    return folders


def events(folders, *flags):
    done = cli("history", *folders, "--json", *flags)
    assert done.status == 0, done.err
    keys = ("kind", "workload", "measure", "since", "run")
    return {tuple(event[key] for key in keys): event["change"] for event in json.loads(done.out)["events"]}


def step_and_drift(run, night):
    run.scale("cycles", 1.08 if night >= 17 else 1)
    run.scale("flash_bytes", 1.003 ** max(0, night - 9), run.where("autoencoder"))


def test_a_step_and_a_drift_that_passes_every_night_are_found(tmp_path):
    folders = nights(tmp_path, step_and_drift)
    assert cli("compare", folders[20], folders[21]).status == 0
    assert events(folders) == {
        ("step", "ds_cnn", "cycles", 16, 17): pytest.approx(0.08, abs=1e-4),
        ("drift", "autoencoder", "flash", 9, 29): pytest.approx(1.003**20 - 1, abs=1e-4),
    }
    assert "night17 (c17): ds_cnn: step in cycles, +8.0%" in cli("history", *folders).out
    assert events(folders[::-1], "--by-date") == events(folders)
    assert "--by-date" in cli("history", *folders[::-1]).err


def test_noise_and_slow_gains_are_no_drift(tmp_path):
    def edit(run, night):
        run.scale("cycles", 1 + random.Random(night).uniform(-0.004, 0.004)).scale("flash_bytes", 0.997**night)

    assert events(nights(tmp_path, edit)) == {}


def test_a_gain_does_not_hide_a_drift(tmp_path):
    folders = nights(tmp_path, lambda run, night: run.scale("cycles", 1.002**night * (0.5 if night >= 4 else 1)), 10)
    assert set(events(folders)) == {("step", "ds_cnn", "cycles", 3, 4), ("drift", "ds_cnn", "cycles", 0, 9)}


def test_nothing_is_compared_across_a_changed_model(tmp_path):
    def edit(run, night):
        run.scale("cycles", 1.002**night * (3 if night >= 5 else 1))
        run.manifest["models"]["ds_cnn"]["sha256"] = str(night >= 5)

    folders = nights(tmp_path, edit, count=10)
    assert events(folders) == {("input", "ds_cnn", None, 4, 5): None}
    trend = json.loads(cli("history", *folders, "--json").out)["trends"]["ds_cnn"]["cycles"]
    assert trend[5] == trend[4] == pytest.approx(1.002**4, abs=1e-4)


def test_points_are_followed_through_a_night_without_them(tmp_path):
    def edit(run, night):
        run.scale("cycles", 2 if night == 3 else 1)
        if night == 1:
            run.set(run.where(), status="error", cycles="")
        if night == 2:
            run.points = run.where("autoencoder")

    assert set(events(nights(tmp_path, edit, 4))) == {
        ("lost", "ds_cnn", None, 0, 1),
        ("lost", "ds_cnn", None, 0, 2),
        ("step", "ds_cnn", "cycles", 0, 3),
    }


def test_a_lost_workload_and_a_lost_point_are_findings(tmp_path):
    def edit(run, night):
        if night == 1:
            run.points = run.where("autoencoder")[1:]
            del run.manifest["models"]["ds_cnn"]
        run.scale("cycles", 4 if night == 2 else 1)

    out = cli("history", *nights(tmp_path, edit, 3)).out
    assert "night01 (c01): ds_cnn: the workload is missing, with its 4 points" in out
    assert "night01 (c01): autoencoder: the run lacks 1 point" in out
    assert re.search(r"night02 +c02 +\S+ +\+100.0%", out)  # the mean of four times and once, across the gap


def test_a_run_that_shares_no_point_is_a_finding_and_has_no_trend(tmp_path):
    folders = nights(tmp_path, lambda run, night: run.set(run.points, accelerator=f"ethos-u55-{32 << night}"), 2)
    out = cli("history", *folders).out
    assert "night01 (c01): shares no working point with the runs before it" in out
    assert re.search(r"night01 +c01 +2026-01-02 *\n", out)
    assert ("unrelated", None, None, 0, 1) in events(folders)


def test_compilers_are_never_averaged_together(tmp_path):
    def edit(run, night):
        run.scale("cycles", 0.25**night).add(EditableRun().scale("cycles", 4**night).points, compiler="vela")
        run.manifest["compilers"]["vela"] = "5.2.0"

    folders = nights(tmp_path, edit, 2)
    trends = json.loads(cli("history", *folders, "--json").out)["trends"]
    assert trends["ds_cnn with native"]["cycles"] == pytest.approx([1, 0.25], abs=1e-4)
    assert trends["ds_cnn with vela"]["cycles"] == pytest.approx([1, 4])
    out = cli("history", *folders).out
    assert out.index("Change with native") < out.index("-50.0%") < out.index("Change with vela") < out.index("+100.0%")
    assert "ds_cnn with vela: step in cycles, +300.0%" in out


def test_the_page_draws_offline_and_keeps_names_as_text(tmp_path):
    name = "<img src=x onerror=alert(1)>"

    def edit(run, night):
        run.scale("cycles", 1.5 if night >= 2 else 1).rename(name)
        run.manifest["models"][name]["sha256"] = str(night >= 4)

    folders = []
    for night in nights(tmp_path, edit, 6):  # as downloaded from a CI server, all under one name
        folders.append(tmp_path / "a folder with a very long name" / night.name / "results")
        folders[-1].mkdir(parents=True)
        night.rename(folders[-1] / "nightly")
    assert cli("history", *(each / "nightly" for each in folders), "--html", tmp_path / "page.html").status == 0
    with open_browser() as browser, open_page(browser, tmp_path / "page.html") as page:
        assert page.problems == []
        assert f"night02 (c02): {name}: step in cycles" in page.inner_text("main")
        cycles = page.evaluate("document.getElementById('chart-0').data[0].y")
        assert cycles == pytest.approx([0, 0, 50, 50, None, 50, 50], abs=0.01)
        assert page.locator("#chart-0 .xtick text:visible").all_text_contents() == [f"night0{n}" for n in range(6)]


def test_markdown_begins_with_the_findings_and_replaces_only_its_own_kind(tmp_path):
    folders, path = nights(tmp_path, lambda run, night: run.scale("cycles", 2**night), 2), tmp_path / "out.md"
    for _ in range(2):
        assert cli("history", *folders, folders[1], "--markdown", path).status == 0
    text = path.read_text()
    assert text.startswith("### Findings\n\n- night01 \\#2 (c01): ds\\_cnn: step in cycles, +100.0%")
    assert "| night01 \\#3 | c01 | 2026-01-02 | +41.4% |" in text
    assert cli("compare", *folders, "--markdown", path).status == 2
    assert cli("history", *folders, "--markdown", tmp_path / "both", "--html", tmp_path / "both").status == 2
    path.write_text(text + "My notes.\n")
    assert cli("history", *folders, "--markdown", path).status == 2


def test_one_run_is_a_history_too(tmp_path):
    assert "No step and no drift." in cli("history", *nights(tmp_path, step_and_drift, 1)).out
