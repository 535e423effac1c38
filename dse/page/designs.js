"use strict";
// The run's designs, as columns. A row is an index, and the rows come best first.
class Designs {
  constructor(data) {
    Object.assign(this, data.designs);
    this.rows = this.ids.map((_, row) => row);
    this.npu = this.axes.find((axis) => axis.name === "accelerator");
    this.variedAxes = this.axes.filter((axis) => axis === this.npu || axis.labels.length > 1);
    // What the charts tell apart by colour.
    this.series = this.variedAxes.find((axis) => axis.name === "chip") ?? this.npu;
    this.selected = this.subject;
    this.watchers = [];
  }

  // The design that the reader has picked, or null.
  select(row) {
    this.selected = row;
    for (const watcher of this.watchers) watcher();
  }

  // Of the given rows that run the same programs on the same hardware, only one is kept.
  withoutRepeats(rows) {
    const isKept = new Uint8Array(this.rows.length);
    for (const row of rows) isKept[row] = 1;
    for (const twins of this.twins) {
      for (const row of twins.filter((each) => isKept[each]).slice(1)) isKept[row] = 0;
    }
    return rows.filter((row) => isKept[row]);
  }

  runs(row) {
    return this.figure("latency").values[row] !== null;
  }

  figure(name) {
    return this.figures.find((figure) => figure.name === name);
  }

  title(figure) {
    return figure.unit ? `${figure.label} (${figure.unit})` : figure.label;
  }

  // On two lines if it is long, since a chart cuts off what does not fit.
  axisTitle(figure) {
    const MOST = 26;
    if (figure.label.length <= MOST) return Page.text(this.title(figure));
    const name = figure.label.replace("worst response of ", "");
    if (name === figure.label) return Page.text(this.title(figure));
    const shortName = name.length > MOST ? `${name.slice(0, MOST - 1)}\u2026` : name;
    return `${Page.text(shortName)}<br>worst response (${figure.unit})`;
  }

  setting(axis, row) {
    return axis.unused?.[row] ? "unused" : axis.labels[axis.indices[row]];
  }

  verdict(row) {
    if (this.ranks[row] === null) return this.runs(row) ? "fails" : "does not run";
    return row === this.choice ? "the choice" : "passes";
  }

  // The look of one NPU or chip, the same in every chart.
  style(index) {
    return { color: Page.COLOURS[index % 7], symbol: Page.SYMBOLS[(index + Math.floor(index / 7)) % 7] };
  }

  described(row, axes) {
    const isSelfEvident = (axis) => ["accelerator", "chip", "system", "memory_mode", "strategy"].includes(axis.name);
    const used = axes.filter((axis) => !axis.unused?.[row]);
    return used.map((axis) => (isSelfEvident(axis) ? "" : `${axis.label} `) + this.setting(axis, row)).join(", ");
  }

  hover(row, figures) {
    const settings = this.described(row, this.variedAxes);
    const values = figures.map((figure) => `${figure.label} ${Page.number(figure.values[row])} ${figure.unit}`);
    return [`${this.ids[row]}: ${settings}`, ...values].map(Page.text).join("<br>");
  }

  // The traces that mark the choice, or else the nearest miss. Plotly gives a click to the smallest marker under the
  // pointer, and of equals to the last. So the ring has a dot in its middle, and they come last.
  marks(x, y) {
    const row = this.subject;
    const name = this.choice === null ? "nearest miss" : "the choice";
    const at = () => ({ x: [x.values[row]], y: [y.values[row]], mode: "markers", customdata: [row], legendgroup: name });
    return [
      { ...at(), name, hoverinfo: "skip", marker: { symbol: "circle-open", size: 22, color: "#000", line: { width: 2.5 } } },
      { ...at(), name: "dot", showlegend: false, hoverinfo: "text", hovertext: [this.hover(row, [x, y])], marker: { size: 4, color: "#000" } },
    ];
  }
}
