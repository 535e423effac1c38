"use strict";
// Latency against SRAM: a staircase for each NPU, with all other settings held.
function drawStaircases(designs) {
  const MOST_SETTINGS = 500;
  const sram = designs.figure("sram");
  const times = designs.figures.filter((figure) => figure.isTime);
  const held = designs.variedAxes.filter((axis) => axis !== designs.npu && axis.name !== "strategy");
  const keyOf = (row) => held.map((axis) => axis.indices[row]).join();
  const groups = new Map([[keyOf(designs.subject), []]]);
  for (const row of designs.rows) {
    const key = keyOf(row);
    if (!groups.has(key) && groups.size < MOST_SETTINGS) groups.set(key, []);
    groups.get(key)?.push(row);
  }
  const inOrder = (a, b) => held.reduce((order, axis) => order || axis.indices[a[0]] - axis.indices[b[0]], 0);
  const settings = [...groups.values()].sort(inOrder);
  const labels = settings.map(([row]) => held.map((axis) => `${axis.label} ${designs.setting(axis, row)}`).join(", "));
  const settingsSelect = Page.options("staircase-settings", labels, settings.indexOf(groups.get(keyOf(designs.subject))));
  const timeSelect = Page.options("staircase-time", times.map((time) => time.label), times.indexOf(designs.figure(designs.tightest)));
  settingsSelect.parentElement.hidden = settings.length < 2;

  function stepsOf(rows, time) {
    const steps = [];
    for (const row of rows.sort((a, b) => sram.values[a] - sram.values[b] || time.values[a] - time.values[b])) {
      if (!steps.length || time.values[row] < time.values[steps.at(-1)]) steps.push(row);
    }
    return steps;
  }

  function draw() {
    const time = times[timeSelect.value];
    const rows = settings[settingsSelect.value].filter((row) => time.values[row] !== null);
    const sizes = rows.map((row) => sram.values[row]);
    const end = sizes.reduce((a, b) => Math.max(a, b), 0) * 1.08;
    const traces = designs.npu.labels.flatMap((name, index) => {
      const steps = stepsOf(rows.filter((row) => designs.npu.indices[row] === index), time);
      const { color, symbol } = designs.style(index);
      return !steps.length ? [] : [{
        name, mode: "lines+markers", line: { shape: "hv", color, width: 2 },
        x: [...steps.map((row) => sram.values[row]), end], y: [...steps, steps.at(-1)].map((row) => time.values[row]),
        marker: { color, symbol, size: [...steps.map(() => 8), 0], opacity: 1, line: { width: 0 } },
        hoverinfo: "text", hovertext: steps.map((row) => designs.hover(row, [sram, time])),
      }];
    });
    const heights = traces.flatMap((trace) => trace.y);
    if (rows.length && time.limit !== null) {
      heights.push(time.limit);
      traces.push({
        name: `deadline, ${Page.number(time.limit)} ms`, mode: "lines", hoverinfo: "skip",
        x: [sizes.reduce((a, b) => Math.min(a, b)) / 1.08, end], y: [time.limit, time.limit],
        line: { color: "#000", dash: "dash", width: 1.5 },
      });
    }
    if (rows.includes(designs.subject)) traces.push(designs.mark(sram, time));
    const nothing = { text: "No design with these settings runs and keeps up.", xref: "paper", yref: "paper", x: 0.5, y: 0.5, showarrow: false };
    return Page.plot("staircase-chart", traces, {
      xaxis: Page.axis(designs.title(sram), sizes, true),
      yaxis: { rangemode: "tozero", ...Page.axis(designs.axisTitle(time), heights) },
      annotations: rows.length ? [] : [nothing],
    });
  }
  timeSelect.onchange = settingsSelect.onchange = draw;
  return draw();
}
