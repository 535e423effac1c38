"use strict";
// The ranked table: sortable, and a page at a time.
class Ranking {
  static PAGE_ROWS = 20;

  constructor(designs) {
    this.designs = designs;
    this.columns = Ranking.columnsOf(designs);
    this.sortBy = this.columns[0];
    this.direction = 1;
    this.headers = this.columns.map((column) => {
      const button = Page.element("button", { onclick: () => this.sort(column) }, column.title);
      return Page.element("th", { className: column.isNumber ? "number" : "" }, button);
    });
    document.querySelector("#ranked thead").append(Page.element("tr", {}, ...this.headers));
    document.getElementById("previous-page").onclick = () => this.turnTo(this.page - 1);
    document.getElementById("next-page").onclick = () => this.turnTo(this.page + 1);
    document.getElementById("choice-page").onclick = () => this.turnTo(Math.floor(this.rows.indexOf(designs.choice) / Ranking.PAGE_ROWS));
    designs.watchers.push(() => this.showSelection());
  }

  static columnsOf(designs) {
    const number = (title, values, unused) => {
      const { format } = Ranking.formatFor(values);
      return { title, isNumber: true, key: (row) => values[row], text: (row) => (unused?.[row] ? "unused" : values[row] === null ? "" : format(values[row])) };
    };
    const words = (title, text, key = text) => ({ title, text, key });
    return [
      number("rank", designs.ranks),
      { ...words("design", (row) => designs.ids[row]), opens: true },
      ...designs.variedAxes.filter((axis) => !axis.figure).map((axis) =>
        words(axis.label, (row) => designs.setting(axis, row), (row) => axis.indices[row])),
      ...designs.figures.filter((figure) => figure.inTable).map((figure) =>
        number(designs.title(figure), figure.values, designs.axes.find((axis) => axis.name === figure.name)?.unused)),
      words("verdict", (row) => designs.verdict(row)),
    ];
  }

  // The same decimals down a column, enough for three digits of its smallest size.
  static formatFor(values) {
    const least = values.reduce((low, value) => (value ? Math.min(low, Math.abs(value)) : low), Infinity);
    const isWhole = values.every((value) => value === null || Number.isInteger(value));
    const decimals = isWhole ? 0 : Math.max(1, Math.min(values.some((value) => value < 0) ? 1 : 5, 2 - Math.floor(Math.log10(least))));
    return new Intl.NumberFormat("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  }

  sort(column) {
    this.direction = column === this.sortBy ? -this.direction : 1;
    this.sortBy = column;
    this.show(this.rows);
  }

  // An unknown value comes last in either direction, and equals keep their ranking.
  show(rows) {
    const { key } = this.sortBy;
    this.rows = [...rows].sort((a, b) => {
      const [left, right] = [key(a), key(b)];
      if (left === right) return a - b;
      return left === null ? 1 : right === null ? -1 : left < right ? -this.direction : this.direction;
    });
    this.headers.forEach((header, index) => {
      const order = this.direction > 0 ? "ascending" : "descending";
      header.setAttribute("aria-sort", this.columns[index] === this.sortBy ? order : "none");
    });
    document.getElementById("choice-page").disabled = !this.rows.includes(this.designs.choice);
    this.turnTo(0);
  }

  turnTo(page) {
    this.page = page;
    const [first, count] = [page * Ranking.PAGE_ROWS, this.rows.length];
    const shown = this.rows.slice(first, first + Ranking.PAGE_ROWS);
    document.querySelector("#ranked tbody").replaceChildren(...shown.map((row) => this.line(row)));
    // On paper, where no page can be turned, the choice is always among the rows.
    const { choice } = this.designs;
    const isMissing = choice !== null && !shown.includes(choice);
    document.querySelector("#ranked tfoot").replaceChildren(...(isMissing ? [this.line(choice)] : []));
    this.opened = null;
    this.showSelection();
    document.getElementById("previous-page").disabled = page === 0;
    document.getElementById("next-page").disabled = first + shown.length >= count;
    document.getElementById("page-count").textContent =
      count ? `${Page.number(first + 1)} to ${Page.number(first + shown.length)} of ${Page.number(count)}` : "No design matches.";
  }

  line(row) {
    const { element } = Page;
    const cells = this.columns.map((column) => element("td", { className: column.isNumber ? "number" : "" },
      column.opens ? element("button", { className: "link" }, column.text(row)) : column.text(row)));
    const onclick = (event) => {
      if (event.target.tagName !== "BUTTON" && !getSelection().isCollapsed) return; // the reader is copying a figure
      this.opened = this.opened === row ? null : row;
      this.designs.select(row);
    };
    return element("tr", { className: row === this.designs.choice ? "chosen" : "", title: this.designs.reasons[row], onclick, row }, ...cells);
  }

  // A design's details open below its own row, so that the page stays where it is.
  showSelection() {
    const { element } = Page;
    const { selected } = this.designs;
    document.querySelector("#ranked .opened")?.remove();
    if (this.opened !== selected) this.opened = null;
    for (const line of document.querySelectorAll("#ranked tbody tr")) {
      line.classList.toggle("picked", line.row === selected);
      line.querySelector("button").ariaExpanded = line.row === this.opened;
      if (line.row !== this.opened) continue;
      const card = element("div", { className: "details" }, ...detailsOf(this.designs, selected));
      line.after(element("tr", { className: "opened" }, element("td", { colSpan: this.columns.length }, card)));
    }
  }
}
