"use strict";
// One workload on one of the leading designs: its layers, its traffic and its SRAM.
function drawLeaders(leaders) {
  const [BLUE, ORANGE, GREEN, PINK, SKY, RED, BLACK, GREY] = Page.COLOURS;
  const COLOURS = { MACs: BLUE, flash: ORANGE, SRAM: GREEN, "weight decode": PINK, "output stage": SKY, DRAM: RED, CPU: BLACK, waiting: GREY };
  if (!leaders.length) {
    document.getElementById("leader-charts").hidden = true;
    return null;
  }
  const designSelect = Page.options("leader-design", leaders.map((leader) => leader.label));
  const workloadSelect = Page.options("leader-workload", leaders[0].workloads.map((workload) => workload.name), leaders[0].first);

  function bars(name, layers, height, detail) {
    return {
      type: "bar", name, width: 0.8, marker: { color: COLOURS[name] }, hoverinfo: "text",
      x: layers.map((layer) => layer.source), y: layers.map(height),
      hovertext: layers.map((layer) => [`${layer.source} ${layer.kind}`, layer.name, detail(layer)].map(Page.text).join("<br>")),
    };
  }

  function drawLayers({ layers, memories }) {
    const sources = layers.map((layer) => layer.source);
    const range = [Math.min(...sources) - 0.6, Math.max(...sources) + 0.6];
    const xaxis = { title: { text: "source operator (index)" }, showgrid: false, range, dtick: range[1] < 40 ? 1 : undefined };
    const limiters = Object.keys(COLOURS).filter((name) => layers.some((layer) => layer.limiter === name));
    const times = limiters.map((name) =>
      bars(name, layers.filter((layer) => layer.limiter === name), (layer) => layer.us, (layer) => layer.detail));
    const traffic = memories.map((name) =>
      bars(name, layers, (layer) => (layer.traffic[name] ?? 0) / 1024, (layer) => `${Page.number(layer.traffic[name] ?? 0)} bytes`));
    return [
      Page.plot("layer-chart", times, { barmode: "overlay", xaxis, yaxis: { title: { text: "time (\u00b5s)" } } }),
      Page.plot("traffic-chart", traffic, { barmode: "stack", xaxis: { ...xaxis }, yaxis: { title: { text: "read and written (KiB)" } } }),
    ];
  }

  function drawTraffic({ headers, rows }) {
    const line = (tag, cells) =>
      Page.element("tr", {}, ...cells.map((cell, index) => Page.element(tag, { className: index ? "number" : "" }, cell)));
    document.getElementById("traffic-table").replaceChildren(line("th", headers), ...rows.map((row) => line("td", row)));
  }

  function drawArena({ buffers, peak, arenaBytes, arenaNote }) {
    document.getElementById("arena-note").textContent = arenaNote;
    document.getElementById("arena-chart").hidden = !buffers.length;
    if (!buffers.length) return null;
    const end = buffers.reduce((most, each) => Math.max(most, each.to), 0);
    const boxes = (name, color, shown) => ({
      type: "bar", name, hoverinfo: "text", opacity: 0.65, marker: { color, line: { color: "#1b2430", width: 0.7 } },
      x: shown.map((each) => (each.from + each.to) / 2), width: shown.map((each) => Math.max(each.to - each.from, end / 2000)),
      base: shown.map((each) => each.address / 1024), y: shown.map((each) => each.bytes / 1024),
      hovertext: shown.map((each) => `${Page.text(each.name)}<br>${Page.number(each.bytes)} bytes at ${Page.number(each.address)}, ${Page.number(each.padding)} of them padding`),
    });
    const top = arenaBytes / 1024;
    const line = (name, x, y, dash) => ({ name, x, y, mode: "lines", hoverinfo: "skip", line: { color: BLACK, width: 1.5, dash } });
    const [left, right] = peak;
    const traces = [
      boxes("tensors", SKY, buffers.filter((each) => !each.weights)),
      boxes("staged weights", ORANGE, buffers.filter((each) => each.weights)),
      line(`size, ${Page.number(arenaBytes)} bytes`, [0, end], [top, top], "dash"),
      line("where it is fullest", [left, left, right, right], [0, top, top, 0], "solid"),
    ];
    return Page.plot("arena-chart", traces.filter((trace) => trace.x.length), {
      barmode: "overlay",
      xaxis: { title: { text: "time (\u00b5s)" }, showgrid: false, range: [-0.01 * end, 1.01 * end] },
      yaxis: { title: { text: "address (KiB)" }, rangemode: "tozero" },
    });
  }

  function draw() {
    const workload = leaders[designSelect.value].workloads[workloadSelect.value];
    drawTraffic(workload.trafficTable);
    return Promise.all([...drawLayers(workload), drawArena(workload)]);
  }
  designSelect.onchange = workloadSelect.onchange = draw;
  return draw();
}
