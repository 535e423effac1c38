"use strict";
// Latency against SRAM: a staircase for each NPU or chip, with all other settings held.
function drawStaircases(designs) {
  const MOST_SETTINGS = 500;
  const [sram, floor, resident] = ["sram", "floor", "resident"].map((name) => designs.figure(name));
  const times = designs.figures.filter((figure) => figure.isTime);
  const { series } = designs;
  const isChip = series.name === "chip"; // which has no more SRAM to go on to
  const residence = designs.variedAxes.find((axis) => axis.name === "resident_weights");
  const isFixedBySeries = (axis) => {
    const fixed = new Map(designs.rows.map((row) => [series.indices[row], axis.indices[row]]));
    return designs.rows.every((row) => fixed.get(series.indices[row]) === axis.indices[row]);
  };
  const held = designs.variedAxes.filter((axis) =>
    ![series, residence].includes(axis) && axis.name !== "strategy" && !(axis.labels.length <= series.labels.length && isFixedBySeries(axis)));
  const keyOf = (row) => held.map((axis) => (axis.unused?.[row] ? "" : axis.indices[row])).join();
  const groups = new Map([[keyOf(designs.subject), []]]);
  for (const row of designs.rows) {
    const key = keyOf(row);
    if (!groups.has(key) && groups.size < MOST_SETTINGS) groups.set(key, []);
    groups.get(key)?.push(row);
  }
  const inOrder = (a, b) => held.reduce((order, axis) => order || axis.indices[a[0]] - axis.indices[b[0]], 0);
  const settings = [...groups.values()].sort(inOrder);
  const labels = settings.map(([row]) => designs.described(row, held));
  const settingsSelect = Page.options("staircase-settings", labels, settings.indexOf(groups.get(keyOf(designs.subject))));
  const timeSelect = Page.options("staircase-time", times.map((time) => time.label), times.indexOf(designs.figure(designs.tightest)));
  settingsSelect.parentElement.hidden = settings.length < 2;

  function stepsOf(rows, time) {
    const steps = [];
    const kept = (row) => resident?.values[row] ?? 0;
    for (const row of rows.sort((a, b) => sram.values[a] - sram.values[b] || time.values[a] - time.values[b] || kept(a) - kept(b))) {
      if (!steps.length || time.values[row] < time.values[steps.at(-1)]) steps.push(row);
    }
    return steps;
  }

  // Where resident weights help, a dotted line shows what the same SRAM gives without them.
  function linesOf(index, rows, time, end) {
    const [name, { color, symbol }] = [Page.text(series.labels[index]), designs.style(index)];
    const isResident = (row) => resident?.values[row] > 0;
    const line = (steps) => ({
      name, legendgroup: name, line: { shape: "hv", color, width: 2 },
      x: [...steps.map((row) => sram.values[row]), isChip ? sram.values[steps.at(-1)] : end], y: [...steps, steps.at(-1)].map((row) => time.values[row]),
    });
    const steps = stepsOf(rows, time);
    const plain = steps.some(isResident) ? stepsOf(rows.filter((row) => !isResident(row)), time) : [];
    const dotted = { name: `${name}, no resident weights`, mode: "lines", showlegend: false, hoverinfo: "skip", line: { shape: "hv", color, width: 1.5, dash: "dot" } };
    // The last trace is only for the legend, which would show the first step's marker.
    return !steps.length ? [] : [...(plain.length ? [{ ...line(plain), ...dotted }] : []), {
      ...line(steps), mode: "lines+markers", hoverinfo: "text", showlegend: false,
      marker: {
        symbol: steps.map((row) => (designs.ranks[row] === null ? "x-thin" : symbol)), size: [...steps.map(() => (steps.length > 30 ? 6 : 8)), 0], opacity: 1,
        color: steps.map((row) => (isResident(row) ? "#fff" : color)), line: { color, width: 1.5 },
      },
      hovertext: steps.map((row) => designs.hover(row, [sram, time, ...(isResident(row) ? [resident] : [])])),
    }, { ...line(steps), x: [null], y: [null], mode: "lines+markers", marker: { color, symbol, size: 8 } }];
  }

  function noteOn(rows, traces) {
    const least = (figure) => rows.reduce((low, row) => Math.min(low, figure.values[row]), Infinity);
    const isAboveFloor = rows.length && least(floor) < least(sram);
    return `Each line is one ${series.label}, and each marker an SRAM size that buys a faster schedule.` +
      (traces.some((trace) => trace.marker?.symbol.includes("x-thin")) ? " A cross fails a requirement, with the headroom counted." : "") +
      (traces.some((trace) => trace.marker?.color.includes("#fff")) ? " At a hollow marker some weights stay in SRAM." : "") +
      (traces.some((trace) => trace.line?.dash === "dot") ? " A dotted line goes without that." : "") +
      " A line starts at the least SRAM that was tried and gives such a time." +
      (isAboveFloor ? ` The models would fit in as little as ${Page.number(least(floor))} KiB.` : "");
  }

  function draw() {
    const time = times[timeSelect.value];
    const rows = settings[settingsSelect.value].filter((row) => time.values[row] !== null);
    const sizes = rows.map((row) => sram.values[row]);
    const end = sizes.reduce((a, b) => Math.max(a, b), 0) * 1.08;
    const traces = series.labels.flatMap((_, index) => linesOf(index, rows.filter((row) => series.indices[row] === index), time, end));
    document.getElementById("staircase-note").textContent = noteOn(rows, traces);
    const heights = traces.flatMap((trace) => trace.y).filter((height) => height !== null);
    if (rows.length && time.limit !== null) {
      heights.push(time.limit);
      traces.push({
        name: `deadline, ${Page.number(time.limit)} ms`, mode: "lines", hoverinfo: "skip",
        x: [sizes.reduce((a, b) => Math.min(a, b)) / 1.08, end], y: [time.limit, time.limit],
        line: { color: "#000", dash: "dash", width: 1.5 },
      });
    }
    if (rows.includes(designs.subject)) traces.push(...designs.marks(sram, time));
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
