"""report.html, in a real browser."""

import re
from dataclasses import replace

import pytest

from compiler.formats.tflite.reader import read_tflite
from compiler.formats.tflite.writer import write_tflite
from dse.page import repeats
from dse.runs.run import open_run
from dse.sizing.decision import size_run
from dse.spec.axes import AXES
from dse.zoo.catalogue import build_zoo_model
from tests.dse.page.reading import column, drawn, plotted, reset_filters
from tests.support.browser import open_page
from tests.support.sweeps import TINY, MadeUp, rows_of, spec_of, swept

SCRIPT = "<script>alert(1)</script>"
MARKUP = '</script><img src=x onerror=alert(2)><a href="https://example.invalid">%{y}</a>'
FLASH_RATES = (2e7, 3e7, 5e7, 1e8, 2e8, 4e8)
CHARTS = ("staircase-chart", "explorer-chart", "layer-chart", "traffic-chart", "arena-chart")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    model = read_tflite(build_zoo_model("autoencoder", {"width": 0.25, "input_size": 64}))
    main = replace(
        model.main, tensors=tuple(replace(each, name=f"<b>{n}</b>") for n, each in enumerate(model.main.tensors))
    )
    (folder / "model.tflite").write_bytes(write_tflite(replace(model, subgraphs=(main,))))
    workloads = [{"model": str(folder / "model.tflite"), "name": SCRIPT, "deadline": "0.3 ms"}, TINY | {"name": "=1+1"}]
    space = {"accelerator": ["u55-32", "u55-128"], "flash_bandwidth": [f"{rate:g}" for rate in FLASH_RATES]}
    with swept(spec_of(name=MARKUP, workloads=workloads, space=space, steps=8, runtime="none"), folder / "run"):
        return folder / "run"


@pytest.fixture(scope="module")
def loaded(browser, folder):
    with open_page(browser, folder / "report.html") as page:
        yield page


@pytest.fixture
def page(loaded):
    """One page for all the tests, since it takes a second to load."""
    yield loaded
    reset_filters(loaded)
    assert loaded.problems == []


def test_every_chart_is_drawn_with_units_and_nothing_overflows(page):
    for chart in CHARTS:
        assert page.locator(f"#{chart} .point").count() > 0
        titles = page.locator(f"#{chart} .xtitle, #{chart} .ytitle").all_text_contents()
        assert len(titles) == 2 and all(re.search(r"\(.+\)", title) for title in titles)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_page_agrees_with_size_and_with_designs_csv(page, folder):
    with open_run(folder) as run:
        choice = size_run(run).choice
    assert choice.id in page.inner_text(".verdict")
    traces = {trace["name"]: trace for trace in drawn(page, "staircase-chart")}
    assert set(traces) == {"U55-32", "U55-128", "deadline, 0.3 ms", "the choice", "dot"}
    assert traces["the choice"]["x"] == [pytest.approx(choice.sram_budget_bytes / 1024)]
    assert traces["the choice"]["y"][0] <= 0.3
    rows = rows_of(folder / "designs.csv")
    assert column(page, "design") == [row["design"] for row in rows[:20]]
    cells = iter(page.locator("#grid td").all_text_contents())
    for npu in ("32", "128"):
        for rate in FLASH_RATES:
            here = [row for row in rows if (row["macs"], float(row["flash_bandwidth_bytes_per_s"])) == (npu, rate)]
            sizes = [int(row["sram_budget_bytes"]) for row in here if row["feasible"] == "true"]
            assert next(cells).startswith(AXES["sram"].show(min(sizes)) if sizes else "fails")
    page.select_option("#leader-workload", label=SCRIPT)
    bars = sum(sum(trace["y"]) for trace in drawn(page, "layer-chart"))
    assert bars == pytest.approx(choice.programs[0].latency_ms * 1e3, rel=1e-3)


def test_filters_narrow_the_chart_and_the_table(page, folder):
    rows = rows_of(folder / "designs.csv")
    page.select_option("#filter-accelerator", label="U55-128")
    page.select_option("#filter-rank", label="feasible designs")
    page.fill("#limit-x", "2")
    wanted = [
        row["design"]
        for row in rows
        if row["macs"] == "128" and row["feasible"] == "true" and int(row["sram_budget_bytes"]) <= 2048
    ]
    assert 0 < len(wanted) < 20 and column(page, "design") == wanted
    assert sorted(plotted(page)) == sorted(wanted)
    page.fill("#limit-x", "0")
    assert page.inner_text("#page-count") == "No design matches."


def test_a_click_on_a_heading_sorts_the_whole_table(page, folder):
    latencies = sorted(float(row["latency_ms"]) for row in rows_of(folder / "designs.csv"))
    assert len(latencies) > 20
    for expected in (latencies, latencies[::-1]):
        page.get_by_role("button", name="summed latency").click()
        assert list(map(float, column(page, "summed latency (ms)"))) == pytest.approx(expected[:20], rel=0.01)
    page.click("#next-page")
    assert float(column(page, "summed latency (ms)")[0]) == pytest.approx(latencies[-21], rel=0.01)
    page.get_by_role("button", name="rank").click()


def test_axes_can_be_chosen_and_a_click_on_a_point_shows_its_design(page, folder):
    page.select_option("#explorer-y", label="energy (\u00b5J)")
    assert page.text_content("#explorer-chart .ytitle").startswith("energy")
    costliest = max(rows_of(folder / "designs.csv"), key=lambda row: float(row["energy_uj"]))
    assert costliest["design"] not in page.inner_text("#details")
    page.locator("#explorer-chart").scroll_into_view_if_needed()
    x, y = page.evaluate("""() => [...document.querySelectorAll('#explorer-chart .scatterlayer .point')]
        .map((point) => point.getBoundingClientRect()).map((box) => [box.x + box.width / 2, box.y + box.height / 2])
        .sort((a, b) => a[1] - b[1])[0]""")
    page.mouse.move(x, y)
    page.wait_for_selector("#explorer-chart .hovertext")
    page.mouse.click(x, y)
    page.wait_for_selector(f"#details h3:has-text('{costliest['design']}')")
    assert costliest["reason"] in page.inner_text("#details")
    page.select_option("#explorer-y", label="summed latency (ms)")


def test_names_stay_text(page, folder):
    assert page.inner_text("h1") == page.title() == f"Ethos-U sizing: {MARKUP}"
    assert page.locator("#decision td:first-child").all_text_contents()[:2] == [SCRIPT, "=1+1"]
    assert page.locator("#leader-workload option").all_text_contents() == [SCRIPT, "=1+1"]
    assert page.text_content("#staircase-chart .ytitle").startswith(SCRIPT)
    page.select_option("#leader-workload", label=SCRIPT)
    page.evaluate("Plotly.Fx.hover('layer-chart', [{curveNumber: 0, pointNumber: 0}])")
    assert re.search(r"<b>\d+</b>", page.text_content("#layer-chart .hovertext"))
    assert page.locator("main img, main b, main script, main a[href^=http]").count() == 0
    assert {row["workload"] for row in rows_of(folder / "points.csv")} == {SCRIPT, "'=1+1"}


def test_another_design_or_workload_redraws_the_layers(page):
    page.select_option("#leader-workload", label=SCRIPT)
    before = drawn(page, "layer-chart")
    page.select_option("#leader-workload", label="=1+1")
    assert drawn(page, "layer-chart") != before
    page.select_option("#leader-workload", label=SCRIPT)


def test_each_leading_design_opens_on_the_workload_and_the_tensors_that_set_its_sram(page, folder):
    labels = page.locator("#leader-design option").all_text_contents()
    assert labels[1].startswith("runner-up")
    sizes = set()
    with open_run(folder) as run:
        for label in (*labels[1:3], labels[0]):
            design = run.design(label[-11:-1])
            point = max(design.points, key=lambda point: point.program.footprint.arena_bytes)
            step, name = run.step(point.program), point.workload.name
            page.select_option("#leader-workload", label=SCRIPT if name != SCRIPT else "=1+1")
            page.select_option("#leader-design", label=label)
            assert page.locator("#leader-workload option:checked").text_content() == name
            assert f"In design {design.id}, {name} sets" in page.inner_text("#leaders")
            assert f"with {step.peak_live_bytes:,} bytes live" in page.inner_text("#peak")
            live = [each for each in step.allocations if each.first_stage <= step.peak_stage <= each.last_stage]
            assert set(page.locator("#peak td:nth-child(2):visible").all_text_contents()) == {b.name for b in live}
            assert any(text.startswith("#1 ") for text in page.locator("#arena-chart .bartext").all_text_contents())
            sizes.add(step.peak_live_bytes)
    assert len(sizes) > 1


def test_resident_weights_bend_the_staircase_and_are_on_the_map(browser, tmp_path):
    dense = {"model": "zoo:autoencoder", "name": "dense", "width": 0.25, "input_size": 64}
    space = {"accelerator": "u55-128", "resident_weights": [False, True]}
    with swept(spec_of(workloads=[dense], space=space, steps=3, weights={"latency": 1}), tmp_path) as run:
        choice = size_run(run).choice
        plain_ms = min(design.metrics["latency"] for design in run.designs if not design.values["resident_weights"])
    with open_page(browser, tmp_path / "report.html") as page:
        dotted, solid, *_ = drawn(page, "staircase-chart")
        assert (dotted["y"][-1], solid["y"][-1]) == pytest.approx((plain_ms, choice.metrics["latency"]))
        assert (dotted["line"]["dash"], solid["marker"]["color"][-1]) == ("dot", "#fff")
        row = page.locator("#memories tr", has_text=f"resident weights {choice.resident_bytes:,}")
        bar, whole = (row.locator(tag).bounding_box()["width"] for tag in ("span", "div"))
        own_bytes = choice.resident_bytes + choice.programs[0].footprint.runtime_bytes
        assert bar / whole == pytest.approx(own_bytes / choice.sram_budget_bytes, abs=0.01)
        assert "by source" in page.inner_text("#sources") and "typically off by 8%" in page.inner_text("#details")
        assert page.problems == []


def test_a_run_in_which_nothing_fits_has_a_report(browser, tmp_path):
    with (
        swept(spec_of(space={"sram": 16}), tmp_path, MadeUp(fault="bug")),
        open_page(browser, tmp_path / "report.html") as page,
    ):
        assert page.problems == []
        assert "needs 4,096 bytes of SRAM and has 16" in page.inner_text(".verdict")
        assert "1 design hit a fault" in page.inner_text("#decision")


def test_the_watcher_of_a_page_sees_errors_and_requests(browser, tmp_path):
    (tmp_path / "bad.html").write_text("<body><img src='missing.png'><script>undefinedName()</script>")
    with open_page(browser, tmp_path / "bad.html") as page:
        assert any("undefinedName" in problem for problem in page.problems)
        assert any(problem.startswith("request:") for problem in page.problems)


def test_too_many_designs_are_sampled_but_never_the_best_or_the_choice(tmp_path, monkeypatch):
    monkeypatch.setattr(repeats, "MOST_DESIGNS", 20)
    spec = spec_of(space={"clock": {"from": "100 MHz", "to": "500 MHz", "count": 10}})
    with swept(spec, tmp_path, MadeUp()) as run:
        sizing = size_run(run)
    shown = repeats.embedded(sizing.distinct, sizing, 1)
    assert shown[:10] == sizing.distinct[:10] and len(shown) <= 24 < len(sizing.distinct)
    assert sizing.choice in [ranked.design for ranked in shown]
    assert f"a sample of the rest, {len(shown)} of 160" in (tmp_path / "report.html").read_text()
