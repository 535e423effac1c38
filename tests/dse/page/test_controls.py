"""What a reader does with the report of a sweep of many axes: zooming, filtering, picking, going back and printing."""

import re
import shlex

import pytest

from dse.runs.run import open_run
from tests.dse.page.reading import (
    click_point,
    column,
    drawn,
    place_of,
    plotted,
    reset_filters,
    visible_markers,
    zoom_round,
)
from tests.support.browser import open_page
from tests.support.cli import cli
from tests.support.sweeps import TINY, MadeUp, rows_of, spec_of, swept

PAPER_PIXELS = 703  # A4, less the page's margins
SPACE = {
    "accelerator": ["u55-32", "u55-128"],
    "system": ["Ethos_U55_Deep_Embedded", "Ethos_U55_High_End_Embedded"],
    "memory_mode": ["Shared_Sram", "Sram_Only"],
    "flash_bandwidth": ["25 MB/s", "50 MB/s"],
    "bus_share": ["50%", "100%"],
    "allocator": ["HillClimb", "Greedy"],
    "sram": ["8 KiB", "12 KiB", "24 KiB", "40 KiB", "256 KiB"],
    "strategy": ["Size", "Balanced", "Performance"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("controls") / "my run"
    spec = spec_of(workloads=[TINY | {"deadline": "8 ms"}], space=SPACE, objectives=["latency", "sram", "energy"])
    with swept(spec, folder, MadeUp()):
        return folder


@pytest.fixture(scope="module")
def loaded(browser, folder):
    with open_page(browser, folder / "report.html", width=1366) as page:
        page.choice = re.search(r"Design (\w+)", page.inner_text(".verdict"))[1]
        yield page


@pytest.fixture
def page(loaded):
    yield loaded
    reset_filters(loaded)
    assert loaded.problems == []


def commands_in(page, selector):
    labels, commands = (page.locator(f"{selector} .commands {tag}").all_text_contents() for tag in ("dt", "dd"))
    return dict(zip(labels, map(shlex.split, commands), strict=True))


def test_a_click_in_the_ring_gives_the_choice_and_its_commands(page, folder):
    page.select_option("#explorer-y", label="MACs (per cycle)")  # here designs of a better rank lie on the choice
    page.locator("#ranked tbody button").first.click()
    assert page.choice not in page.inner_text("#details h3")
    click_point(page, *place_of(page, "explorer-chart", "the choice"))
    page.wait_for_selector(f"#details h3:has-text('{page.choice}')")
    expected = {f"To {name} it": ["ethosu-dse", name, str(folder), page.choice] for name in ("explain", "export")}
    assert commands_in(page, "#details") == commands_in(page, "#decision") == expected
    assert shlex.join(expected["To export it"]) in cli("size", folder).out
    covered = page.locator("#details .hint button").first
    covered_id = covered.text_content()
    covered.click()
    assert page.inner_text("#details h3") == f"Design {covered_id}"
    page.select_option("#explorer-y", label="latency (ms)")


def test_a_picked_point_is_marked_and_goes_with_the_filter(page, folder):
    click_point(page, *place_of(page, "explorer-chart", "infeasible"))
    page.wait_for_selector("#details :text('Infeasible')")
    assert place_of(page, "explorer-chart", "picked") == pytest.approx(
        place_of(page, "explorer-chart", "infeasible"), abs=3
    )
    assert commands_in(page, "#details")["To export it all the same"][-1] == "--force"
    page.select_option("#filter-rank", label="feasible designs")
    assert page.choice in page.inner_text("#details h3")
    page.fill("#limit-x", "0")
    assert "Design" not in page.inner_text("#details")
    assert [trace["x"] for trace in drawn(page, "explorer-chart")] == [[]]


def test_a_change_after_a_zoom_shows_every_marker(page):
    zoom_round(page, "explorer-chart", "the choice")
    shown, markers = visible_markers(page, "explorer-chart")
    assert shown < markers and "The zoom leaves" in page.inner_text("#explorer-count")
    page.select_option("#filter-accelerator", label="U55-128")
    shown, markers = visible_markers(page, "explorer-chart")
    matching = int(page.inner_text("#explorer-count").split()[0])
    assert shown == markers >= len(plotted(page)) == matching > 10

    zoom_round(page, "staircase-chart", "the choice")
    page.select_option("#staircase-time", label="latency")
    shown, markers = visible_markers(page, "staircase-chart")
    assert shown == markers > 4


def test_a_zoomed_log_axis_keeps_a_scale(page):
    assert [drawn_axis(page, name)["type"] for name in "xy"] == ["log", "log"]
    for low, high in ((9.1, 9.4), (1.02, 2.9), (700, 9000)):
        page.evaluate(
            "(range) => Plotly.relayout('explorer-chart', {'xaxis.range': range.map(Math.log10), "
            "'yaxis.range': range.map(Math.log10)})",
            [low, high],
        )
        for name in "xy":
            labels = page.locator(f"#explorer-chart .{name}tick text").all_text_contents()
            assert len(set(labels)) >= 4 and all(low <= float(text.replace(",", "")) <= high for text in labels)
    page.evaluate("Plotly.relayout('explorer-chart', {'xaxis.autorange': true, 'yaxis.autorange': true})")
    assert {"8", "32"} <= set(page.locator("#explorer-chart .xtick text").all_text_contents())


def drawn_axis(page, name):
    return page.evaluate(f"document.getElementById('explorer-chart').layout.{name}axis")


@pytest.mark.parametrize("strategy", SPACE["strategy"])
def test_a_filter_gives_every_result_that_designs_csv_has_for_it(page, folder, strategy):
    page.select_option("#filter-accelerator", label="U55-128")
    page.select_option("#filter-strategy", label=strategy)
    page.select_option("#filter-flash_bandwidth", label="50 MB/s")
    rows = [
        row
        for row in rows_of(folder / "designs.csv")
        if (row["macs"], row["strategy"], row["flash_bandwidth_bytes_per_s"]) == ("128", strategy, "50000000")
    ]
    least = {}
    for row in sorted((row for row in rows if row["latency_ms"]), key=lambda row: int(row["sram_budget_bytes"])):
        key = tuple(row[name] for name in ("system", "memory_mode", "bus_share", "allocator", "latency_ms"))
        least.setdefault(key, row["design"])
    assert sorted(plotted(page)) == sorted(least.values()) and len(least) >= 16


def test_designs_do_not_repeat_for_a_memory_that_they_lack(page):
    page.select_option("#filter-memory_mode", label="Sram_Only")
    count = len(plotted(page))
    assert set(column(page, "flash bandwidth (MB/s)")) == {"unused"}
    page.select_option("#filter-flash_bandwidth", label="50 MB/s")
    assert len(plotted(page)) == count
    settings = page.locator("#staircase-settings option").all_text_contents()
    assert all(("flash" in label) == ("Shared_Sram" in label) for label in settings) and len(set(settings)) == 24


def test_the_staircase_tells_that_less_sram_would_fit(page):
    """With Sram_Only: 4,096 bytes of arena, 1,000 of constants and 100 of commands."""
    assert "would fit in as little as 5.074 KiB" in page.inner_text("#staircase-note")
    assert min(x for trace in drawn(page, "staircase-chart") if "hovertext" in trace for x in trace["x"]) == 8


def test_the_keyboard_opens_a_row_where_it_is(page):
    buttons = page.locator("#ranked tbody button")
    buttons.nth(4).focus()
    page.keyboard.press("Tab")
    top = buttons.nth(5).bounding_box()["y"]
    page.keyboard.press("Enter")
    assert page.inner_text("#ranked .opened h3") == f"Design {buttons.nth(5).text_content()}"
    assert buttons.nth(5).bounding_box()["y"] == pytest.approx(top, abs=2)
    page.keyboard.press("Enter")
    assert page.locator("#ranked .opened").count() == 0


def test_large_numbers_have_separators(page):
    page.select_option("#filter-memory_mode", label="Shared_Sram")
    page.select_option("#explorer-y", label="cycles")
    text = " ".join(page.locator("main > section:not(#provenance) :is(p, li, td, text)").all_text_contents())
    page.select_option("#explorer-y", label="latency (ms)")
    assert re.search(r"\d,\d{3}\b", text) and not re.findall(r"(?<![\w.])\d{5,}(?!\w)", text)


@pytest.mark.parametrize("window_pixels", [420, 1366])
def test_all_of_each_table_and_chart_is_printed(page, window_pixels):
    page.set_viewport_size({"width": window_pixels, "height": 900})
    page.get_by_role("button", name="energy").click()
    assert page.choice not in column(page, "design")
    assert page.locator("#ranked").bounding_box()["width"] > PAPER_PIXELS
    page.emulate_media(media="print")
    try:
        page.wait_for_selector("body.paper")
        edges = page.evaluate("""() => [...document.querySelectorAll('table, .main-svg')]
            .filter((each) => each.checkVisibility()).map((each) => each.getBoundingClientRect().right
                - document.querySelector('main').getBoundingClientRect().left)""")
        assert len(edges) > 15 and max(edges) <= PAPER_PIXELS
        assert page.locator("#explorer-chart .main-svg").first.bounding_box()["width"] > 0.95 * PAPER_PIXELS
        assert page.locator("#ranked td:text-is('the choice')").is_visible()
        style = "(cell) => ['color', 'outlineStyle'].map((name) => getComputedStyle(cell)[name])"
        assert page.locator("#grid .chosen").evaluate(style) == ["rgb(0, 0, 0)", "solid"]
        assert page.evaluate("""() => [...document.querySelectorAll('.chart')].every((chart) => {
            const block = chart.closest('.keep');
            return block.querySelector('h2, h3') && getComputedStyle(block).breakInside === 'avoid';
        })""")
    finally:
        page.emulate_media(media="screen")
        page.get_by_role("button", name="rank").click()
    page.wait_for_selector("body:not(.paper)")


def test_controls_and_charts_agree_after_going_back(page):
    def view():
        values = page.evaluate("[...document.querySelectorAll('select, input')].map((control) => control.value)")
        return values, plotted(page), [trace["y"] for trace in drawn(page, "staircase-chart")]

    page.select_option("#staircase-settings", index=1)
    page.select_option("#filter-accelerator", label="U55-128")
    page.select_option("#leader-design", index=1)
    page.fill("#limit-x", "20")
    page.evaluate("location.href = 'about:blank'")
    page.wait_for_url("about:blank")
    page.go_back()
    page.wait_for_selector("body[data-ready]", timeout=120_000)
    came_back_to = view()
    page.evaluate("""() => {
        document.getElementById('staircase-settings').onchange();
        document.getElementById('limit-x').oninput();
    }""")
    assert view() == came_back_to
    assert page.input_value("#limit-x") == ""  # a browser that put it back might as well do so after the drawing


def test_the_commands_of_a_page_with_other_requirements_give_its_verdict(browser, folder, tmp_path):
    with open_run(folder) as run:
        failing = next(design for design, rank, _ in run.ranking if rank is None and "latency" in design.metrics)
    assert cli("report", folder, "--deadline", "tiny=1 s", "--out", tmp_path).status == 0
    with open_page(browser, tmp_path / "report.html") as page:
        assert "--deadline 'tiny=1 s'" in page.inner_text("header")
        commands = commands_in(page, "#details")
    assert commands["To export it"][4:] == commands["To explain it"][4:] == ["--deadline", "tiny=1 s"]
    name, run_folder, _, *flags = commands["To explain it"][1:]
    assert "It meets every requirement" in cli(name, run_folder, failing.id, *flags).out
    assert "It is infeasible" in cli(name, run_folder, failing.id).out
