"use strict";
// One workload on one of the leading designs: its layers, its traffic and its SRAM.
function drawLeaders(leaders) {
  const [BLUE, ORANGE, GREEN, PINK, SKY, RED, BLACK, GREY] = Page.COLOURS;
  const COLOURS = { MACs: BLUE, flash: ORANGE, SRAM: GREEN, "weight decode": PINK, "output stage": SKY, DRAM: RED, CPU: BLACK, waiting: GREY };
  const OF_NAMED_MEMORIES = [ORANGE, RED, "#f0e442", "#7a5195"];
  if (!leaders.length) return null;
  const designSelect = Page.options("leader-design", leaders.map((leader) => leader.label));
  const workloadSelect = Page.options("leader-workload", leaders[0].workloads.map((workload) => workload.name), leaders[0].first);

  function bars(name, color, layers, height, detail) {
    return {
      type: "bar", name: Page.text(name), width: 0.8, marker: { color }, hoverinfo: "text",
      x: layers.map((layer) => layer.source), y: layers.map(height),
      hovertext: layers.map((layer) => [`${layer.source} ${layer.kind}`, layer.name, detail(layer)].map(Page.text).join("<br>")),
    };
  }

  function drawLayers({ layers, memories }) {
    const sources = layers.map((layer) => layer.source);
    const range = [Math.min(...sources) - 0.6, Math.max(...sources) + 0.6];
    const xaxis = { title: { text: "source operator (index)" }, showgrid: false, range, dtick: range[1] < 24 ? 1 : undefined };
    const colours = new Map(Object.entries(COLOURS));
    memories.forEach((name, index) => colours.has(name) || colours.set(name, OF_NAMED_MEMORIES[(index - 1) % OF_NAMED_MEMORIES.length]));
    const limiters = [...colours.keys()].filter((name) => layers.some((layer) => layer.limiter === name));
    const times = limiters.map((name) =>
      bars(name, colours.get(name), layers.filter((layer) => layer.limiter === name), (layer) => layer.us, (layer) => layer.detail));
    const traffic = memories.map((name, index) => {
      const moved = (layer) => layer.traffic[index] ?? 0;
      return bars(name, colours.get(name), layers, (layer) => moved(layer) / 1024, (layer) => `${Page.number(moved(layer))} bytes`);
    });
    return [
      Page.plot("layer-chart", times, { barmode: "overlay", xaxis, yaxis: { title: { text: "time (\u00b5s)" } } }),
      Page.plot("traffic-chart", traffic, { barmode: "stack", xaxis: { ...xaxis }, yaxis: { title: { text: "read and written (KiB)" } } }),
    ];
  }

  // So that a box hides neither the boxes below it nor their labels.
  const seeThrough = (hex) => `rgba(${[1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16))}, 0.4)`;

  function drawArena({ buffers, peak, arenaBytes }) {
    document.getElementById("arena").hidden = !buffers.length;
    if (!buffers.length) return null;
    const end = buffers.reduce((most, each) => Math.max(most, each.to), 0);
    const boxes = (name, color, shown) => ({
      type: "bar", name, hoverinfo: "text", marker: { color: seeThrough(color), line: { color: "#1b2430", width: 0.7 } },
      x: shown.map((each) => (each.from + each.to) / 2), width: shown.map((each) => Math.max(each.to - each.from, end / 2000)),
      base: shown.map((each) => each.address / 1024), y: shown.map((each) => each.bytes / 1024),
      text: shown.map((each) => Page.text(each.label)), textposition: "inside", insidetextanchor: "middle", textfont: { color: BLACK, size: 12 },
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
      barmode: "overlay", uniformtext: { mode: "hide", minsize: 9 },
      xaxis: { title: { text: "time (\u00b5s)" }, showgrid: false, range: [-0.01 * end, 1.01 * end] },
      yaxis: { title: { text: "address (KiB)" }, rangemode: "tozero" },
    });
  }

  function draw() {
    const workload = leaders[designSelect.value].workloads[workloadSelect.value];
    for (const text of document.querySelectorAll("#leaders [data-design]")) {
      const { design, workload: own = workloadSelect.value } = text.dataset;
      text.hidden = design !== designSelect.value || own !== workloadSelect.value;
    }
    return Promise.all([...drawLayers(workload), drawArena(workload)]);
  }
  workloadSelect.onchange = draw;
  designSelect.onchange = () => {
    workloadSelect.value = leaders[designSelect.value].first;
    draw();
  };
  return draw();
}
