"""report.html: its size and speed at 100,000 points, and the manual's pictures of it.

python -m benchmarks.report scale
python -m benchmarks.report screenshot
python -m benchmarks.report tutorial

`scale` is the worst case: one workload, and no design that can be folded away. All need Chromium on PATH.
"""

import argparse
import contextlib
import json
import tempfile
import time
from pathlib import Path

from benchmarks.sweep_speed import OURS, run_command
from tests.support.browser import open_browser, open_page
from tests.support.sweeps import rows_of
from tests.support.tutorial import WRITE_MODEL, tutorial_steps

ROOT = Path(__file__).resolve().parents[1]
POINTS = 100_000


def sweep_clocks(folder, count):
    """With everything in SRAM the clock changes no schedule, so any number of clocks costs four staircases."""
    space = {"memory_mode": "Sram_Only", "clock": {"from": "50 MHz", "to": "1 GHz", "count": count}}
    workload = {"model": "zoo:resnet8", "deadline": "2 ms", "rate": "30 Hz"}
    spec = {"workloads": [workload], "space": space, "search": {"sampler": "grid"}}
    (folder / "spec.yaml").write_text(json.dumps(spec))
    run_command([*OURS, "run", folder / "spec.yaml", "--out", folder / "run"])
    return len(rows_of(folder / "run/points.csv"))


def scale(folder):
    points = sweep_clocks(folder, -(-2 * POINTS // sweep_clocks(folder, 2)))
    report = folder / "run/report.html"
    print(f"{points:,} points: report.html has {report.stat().st_size / 1e6:.1f} MB")
    time_page(report)


def time_page(report):
    with open_browser() as browser, open_page(browser, report) as page:
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def cpu_s():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")

        print(f"ready   {page.evaluate('performance.now()') / 1e3:5.2f} s wall, {cpu_s():5.2f} s of the page's CPU")
        for name, action in (
            ("filter", lambda: page.select_option("#filter-rank", label="feasible designs")),
            ("sort", lambda: page.get_by_role("button", name="energy").click()),
        ):
            start_s, start_cpu_s = time.perf_counter(), cpu_s()
            action()
            page.evaluate("new Promise(requestAnimationFrame)")
            print(f"{name:7} {time.perf_counter() - start_s:5.2f} s wall, {cpu_s() - start_cpu_s:5.2f} s")
        print(page.inner_text("#explorer-count"), *page.problems)


def screenshot(folder):
    run_command([*OURS, "size", ROOT / "sweeps/always_on.yaml", "--out", folder / "run"])
    picture(folder / "run/report.html")


def picture(report):
    with open_browser() as browser, open_page(browser, report, width=960) as page:
        hidden = "nav, h2, .controls, #decision > :not(.verdict), section:not(#decision, #staircases), .keep + .keep"
        page.add_style_tag(content=f"main {{ padding-bottom: 8px; }} {hidden} {{ display: none; }}")
        page.locator("main").screenshot(path=ROOT / "docs/report.png")
    print("Wrote docs/report.png")


def tutorial(folder):
    with contextlib.chdir(folder):
        exec(WRITE_MODEL, {})
        for step in tutorial_steps():
            if step.arguments[0] == "size":
                run_command([*OURS, *step.arguments, "--no-vela"])
    with open_browser() as browser:
        for run, chart, name in (("needs", "#staircase-chart", "staircases"), ("chips", "#layer-chart", "layers")):
            with open_page(browser, folder / "results" / run / "report.html", width=820) as page:
                page.locator(chart).screenshot(path=ROOT / f"docs/tutorial-{name}.png")
            print(f"Wrote docs/tutorial-{name}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=("scale", "screenshot", "tutorial"))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work in this folder, and leave the run there")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        {"scale": scale, "screenshot": screenshot, "tutorial": tutorial}[arguments.job](folder)


if __name__ == "__main__":
    main()
