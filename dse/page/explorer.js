"use strict";
// Any figure against any other. `onFilter` is given the rows that the filters leave.
async function drawExplorer(designs, onFilter) {
  // More points only hide each other, and make the page slow. The filters still search them all.
  const MOST_OF_FRONT = 1200;
  const MOST_POINTS = 2000;
  const { figures, ranks } = designs;
  const RANK_FILTERS = {
    "all designs": () => true,
    "feasible designs": (row) => ranks[row] !== null,
    "the Pareto front": (row) => ranks[row] === 1,
  };
  const titles = figures.map((figure) => designs.title(figure));
  const [xSelect, ySelect] = ["explorer-x", "explorer-y"].map((id, index) =>
    Page.options(id, titles, figures.indexOf(designs.figure(designs.firstView[index]))));
  const [xLimit, yLimit] = ["limit-x", "limit-y"].map((id) => document.getElementById(id));
  const rankSelect = Page.options("filter-rank", Object.keys(RANK_FILTERS));
  const axisSelects = designs.variedAxes.map((axis) => {
    const id = `filter-${axis.name}`;
    document.getElementById("filters").append(Page.element("label", {}, axis.label, Page.element("select", { id, autocomplete: "off" })));
    return Page.options(id, ["any", ...axis.labels]);
  });

  function filtered(x, y) {
    const tests = [Object.values(RANK_FILTERS)[rankSelect.value]];
    designs.variedAxes.forEach((axis, index) => {
      const wanted = axisSelects[index].value - 1;
      if (wanted >= 0) tests.push((row) => axis.indices[row] === wanted);
    });
    for (const [figure, limit] of [[x, xLimit.valueAsNumber], [y, yLimit.valueAsNumber]]) {
      if (!Number.isNaN(limit)) tests.push((row) => figure.values[row] !== null && figure.values[row] <= limit);
    }
    return designs.withoutRepeats(designs.rows.filter((row) => tests.every((test) => test(row))));
  }

  const sample = (rows, most) =>
    rows.length <= most ? rows : Array.from({ length: most }, (_, index) => rows[Math.floor((index * rows.length) / most)]);

  const total = designs.withoutRepeats(designs.rows).length;
  const chart = document.getElementById("explorer-chart");
  let view; // the two figures, the rows that have both, and those that are drawn

  function draw() {
    const [x, y] = [figures[xSelect.value], figures[ySelect.value]];
    const rows = filtered(x, y);
    const known = rows.filter((row) => x.values[row] !== null && y.values[row] !== null);
    // The best are drawn last, and so lie on top.
    const front = sample(known.filter((row) => ranks[row] === 1), MOST_OF_FRONT).reverse();
    const rest = sample(known.filter((row) => ranks[row] !== 1), MOST_POINTS - front.length).reverse();
    view = { x, y, rows, known, drawn: [...front, ...rest] };
    if (!rows.includes(designs.selected)) designs.selected = rows.includes(designs.subject) ? designs.subject : null;
    const trace = (name, shown, marker) => ({
      name, mode: "markers", marker, customdata: shown, hoverinfo: "text",
      x: shown.map((row) => x.values[row]), y: shown.map((row) => y.values[row]),
      hovertext: shown.map((row) => designs.hover(row, [x, y])),
    });
    const traces = [
      trace("infeasible", rest.filter((row) => ranks[row] === null), { symbol: "x-thin", size: 6, line: { color: "#7d8793", width: 1 } }),
      trace("feasible", rest.filter((row) => ranks[row] !== null), { symbol: "circle-open", size: 5, color: "#55606e" }),
      ...designs.series.labels.map((name, index) =>
        trace(Page.text(`front, ${name}`), front.filter((row) => designs.series.indices[row] === index), { ...designs.style(index), size: 9, line: { color: "#fff", width: 0.5 } })),
    ].filter((each) => each.x.length);
    const axis = (figure, key) =>
      Page.axis(designs.axisTitle(figure), traces.flatMap((each) => each[key]), ["KiB", "per cycle"].includes(figure.unit));
    const layout = { xaxis: axis(x, "x"), yaxis: axis(y, "y") };
    traces.push({ name: "picked", mode: "markers", hoverinfo: "skip", marker: { symbol: "square-open", size: 17, color: "#d55e00", line: { width: 2.5 } }, ...placeOfPicked() });
    if (known.includes(designs.subject)) traces.push(...designs.marks(x, y));
    showCount(view.drawn.length);
    showDetails();
    onFilter(rows);
    return Page.plot(chart.id, traces, layout);
  }

  // The subject has its ring already.
  function placeOfPicked() {
    const rows = [designs.selected].filter((row) => row !== designs.subject && view.known.includes(row));
    return { x: rows.map((row) => view.x.values[row]), y: rows.map((row) => view.y.values[row]) };
  }

  function showCount(visible) {
    const { rows, known, drawn } = view;
    document.getElementById("explorer-count").textContent =
      `${Page.number(rows.length)} of ${Page.number(total)} distinct designs match.` +
      (known.length < rows.length ? ` ${Page.number(rows.length - known.length)} have no such figure, as when they do not fit.` : "") +
      (drawn.length < known.length ? ` An even sample of ${Page.number(drawn.length)} is drawn; filter to see the others.` : "") +
      (visible < drawn.length ? ` The zoom leaves ${Page.number(visible)} in view; a double click shows all.` : "");
  }

  function countVisible() {
    const isWithin = ({ type, range }, value) => {
      const place = type === "log" ? Math.log10(value) : value;
      return range[0] <= place && place <= range[1];
    };
    const { xaxis, yaxis } = chart.layout;
    showCount(view.drawn.filter((row) => isWithin(xaxis, view.x.values[row]) && isWithin(yaxis, view.y.values[row])).length);
  }

  // With the designs that its marker covers, which no click can reach.
  function showDetails() {
    const MOST_COVERED = 6;
    const [{ x, y, known }, picked, { element }] = [view, designs.selected, Page];
    const panel = document.getElementById("details");
    if (picked === null) return panel.replaceChildren(element("p", { className: "note" }, "Click a point for its details."));
    const covered = known.filter((row) => row !== picked && x.values[row] === x.values[picked] && y.values[row] === y.values[picked]);
    const buttons = covered.slice(0, MOST_COVERED).map((row) => element("button", { className: "link", onclick: () => designs.select(row) }, designs.ids[row]));
    const more = covered.length > MOST_COVERED ? ` and ${Page.number(covered.length - MOST_COVERED)} more` : "";
    const others = element("p", { className: "hint" }, "At the same point: ", ...buttons.flatMap((button) => [button, " "]), more);
    return panel.replaceChildren(...detailsOf(designs, picked), ...(covered.length ? [others] : []));
  }

  for (const control of [xLimit, yLimit, rankSelect, ...axisSelects]) control.oninput = draw;
  for (const [select, limit] of [[xSelect, xLimit], [ySelect, yLimit]]) {
    select.oninput = () => { limit.value = ""; draw(); };
  }
  await draw();
  designs.watchers.push(() => {
    showDetails();
    const { x, y } = placeOfPicked();
    Plotly.restyle(chart, { x: [x], y: [y] }, chart.data.findIndex((trace) => trace.name === "picked"));
  });
  chart.on("plotly_click", (event) => designs.select(event.points[0].customdata));
  chart.on("plotly_relayout", countVisible);
}
