"use strict";
// One design's verdict, settings and figures, and the commands that take it further.
function detailsOf(designs, row) {
  const { element } = Page;
  const pairs = designs.axes.filter((axis) => !axis.figure).map((axis) => [axis.label, designs.setting(axis, row)]);
  for (const figure of designs.figures.filter((each) => each.values[row] !== null)) {
    pairs.push([figure.label, `${Page.number(figure.values[row])} ${figure.unit}`]);
  }
  const [id, rank] = [designs.ids[row], designs.ranks[row]];
  const command = (name, label, flags = "") => {
    const [start, end] = designs.commands[name];
    return [element("dt", {}, label), element("dd", {}, element("pre", {}, `${start} ${id}${end}${flags}`))];
  };
  const commands = designs.explainable[row] ? command("explain", "To explain it") : [];
  if (rank !== null) commands.push(...command("export", "To export it"));
  else if (designs.runs(row)) commands.push(...command("export", "To export it all the same", " --force"));
  return [
    element("h3", {}, `Design ${id}`),
    element("p", {}, rank === null ? `Infeasible: ${designs.reasons[row]}` : `Rank ${Page.number(rank)}; ${designs.verdict(row)}`),
    element("dl", { className: "commands" }, ...commands),
    element("dl", { className: "figures" }, ...pairs.map(([key, value]) => element("div", {}, element("dt", {}, key), element("dd", {}, value)))),
    element("p", { className: "note" }, designs.errors.labels[designs.errors.indices[row]]),
  ];
}
