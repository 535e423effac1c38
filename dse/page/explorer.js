"use strict";
// Any figure against any other. `onFilter` is given the rows that the filters leave.
async function drawExplorer(designs, onFilter) {
  // More points only hide each other, and make the page slow. The filters still search them all.
  const MOST_OF_FRONT = 1200;
  const MOST_OF_THE_REST = 800;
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
    document.getElementById("filters").append(Page.element("label", {}, axis.label, Page.element("select", { id })));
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
    return designs.rows.filter((row) => tests.every((test) => test(row)));
  }

  const sample = (rows, most) =>
    rows.length <= most ? rows : Array.from({ length: most }, (_, index) => rows[Math.floor((index * rows.length) / most)]);

  function draw() {
    const [x, y] = [figures[xSelect.value], figures[ySelect.value]];
    const rows = filtered(x, y);
    const known = rows.filter((row) => x.values[row] !== null && y.values[row] !== null);
    const front = sample(known.filter((row) => ranks[row] === 1), MOST_OF_FRONT);
    const rest = sample(known.filter((row) => ranks[row] !== 1), MOST_OF_THE_REST);
    const trace = (name, shown, marker) => ({
      name, mode: "markers", marker, customdata: shown, hoverinfo: "text",
      x: shown.map((row) => x.values[row]), y: shown.map((row) => y.values[row]),
      hovertext: shown.map((row) => designs.hover(row, [x, y])),
    });
    const traces = [
      trace("infeasible", rest.filter((row) => ranks[row] === null), { symbol: "x-thin", size: 6, line: { color: "#7d8793", width: 1 } }),
      trace("feasible", rest.filter((row) => ranks[row] !== null), { symbol: "circle-open", size: 5, color: "#55606e" }),
      ...designs.npu.labels.map((name, index) =>
        trace(`front, ${name}`, front.filter((row) => designs.npu.indices[row] === index), { ...designs.style(index), size: 9, line: { color: "#fff", width: 0.5 } })),
    ].filter((each) => each.x.length);
    if (known.includes(designs.subject)) traces.push(designs.mark(x, y));

    const drawn = front.length + rest.length;
    document.getElementById("explorer-count").textContent =
      `${Page.number(rows.length)} of ${Page.number(designs.rows.length)} designs match.` +
      (known.length < rows.length ? ` ${Page.number(rows.length - known.length)} have no such figure, as when they do not fit.` : "") +
      (drawn < known.length ? ` An even sample of ${Page.number(drawn)} is drawn; filter to see the others.` : "");
    onFilter(rows);
    const axis = (figure, key) =>
      Page.axis(designs.axisTitle(figure), traces.flatMap((each) => each[key]), ["KiB", "per cycle"].includes(figure.unit));
    return Page.plot("explorer-chart", traces, { xaxis: axis(x, "x"), yaxis: axis(y, "y") });
  }

  for (const control of [xLimit, yLimit, rankSelect, ...axisSelects]) control.oninput = draw;
  for (const [select, limit] of [[xSelect, xLimit], [ySelect, yLimit]]) {
    select.oninput = () => { limit.value = ""; draw(); };
  }
  designs.showDetails(designs.subject);
  (await draw()).on("plotly_click", (event) => designs.showDetails(event.points[0].customdata));
}
