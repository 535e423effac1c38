"use strict";
// The run's designs, as columns. A row is an index, and the rows come best first.
class Designs {
  constructor(data) {
    Object.assign(this, data.designs);
    this.rows = this.ids.map((_, row) => row);
    this.npu = this.axes.find((axis) => axis.name === "accelerator");
    this.variedAxes = this.axes.filter((axis) => axis === this.npu || axis.labels.length > 1);
  }

  figure(name) {
    return this.figures.find((figure) => figure.name === name);
  }

  title(figure) {
    return figure.unit ? `${figure.label} (${figure.unit})` : figure.label;
  }

  // On two lines if it is long, since a chart cuts off what does not fit.
  axisTitle(figure) {
    const MOST = 36;
    if (figure.label.length <= MOST) return Page.text(this.title(figure));
    const name = figure.label.replace("worst response of ", "");
    const shortName = name.length > MOST ? `${name.slice(0, MOST - 1)}\u2026` : name;
    return `${Page.text(shortName)}<br>worst response (${figure.unit})`;
  }

  setting(axis, row) {
    return axis.labels[axis.indices[row]];
  }

  verdict(row) {
    if (this.ranks[row] === null) return this.figure("latency").values[row] === null ? "does not run" : "fails";
    return row === this.choice ? "the choice" : "passes";
  }

  // The look of one NPU, the same in every chart.
  style(npuIndex) {
    return { color: Page.COLOURS[npuIndex % 7], symbol: Page.SYMBOLS[(npuIndex + Math.floor(npuIndex / 7)) % 7] };
  }

  hover(row, figures) {
    const settings = this.variedAxes.map((axis) => this.setting(axis, row)).join(", ");
    const values = figures.map((figure) => `${figure.label} ${Page.number(figure.values[row])} ${figure.unit}`);
    return [`${this.ids[row]}: ${settings}`, ...values].map(Page.text).join("<br>");
  }

  // The trace that marks the choice, or else the nearest miss.
  mark(x, y) {
    const row = this.subject;
    return {
      name: this.choice === null ? "nearest miss" : "the choice", x: [x.values[row]], y: [y.values[row]], mode: "markers",
      marker: { symbol: "circle-open", size: 22, color: "#000", line: { width: 2.5 } },
      customdata: [row], hoverinfo: "text", hovertext: [this.hover(row, [x, y])], cliponaxis: false,
    };
  }

  showDetails(row) {
    const { element } = Page;
    const pairs = this.axes.filter((axis) => !axis.figure).map((axis) => [axis.label, this.setting(axis, row)]);
    for (const figure of this.figures.filter((each) => each.values[row] !== null)) {
      pairs.push([figure.label, `${Page.number(figure.values[row])} ${figure.unit}`]);
    }
    const rank = this.ranks[row];
    document.getElementById("details").replaceChildren(
      element("h3", {}, `Design ${this.ids[row]}`),
      element("p", {}, rank === null ? `Infeasible: ${this.reasons[row]}` : `Rank ${rank}; ${this.verdict(row)}`),
      element("dl", {}, ...pairs.map(([key, value]) => element("div", {}, element("dt", {}, key), element("dd", {}, value)))),
      element("pre", {}, `${this.explainCommand} ${this.ids[row]}`),
    );
  }
}
