"use strict";
// What the scripts of every page share. Text from models and specs reaches the page only through `element`, and
// a chart only through `text`.
const Page = {
  // Okabe and Ito's colours, which people with colour blindness can tell apart. Charts vary the symbol too.
  COLOURS: ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#000000", "#999999"],
  SYMBOLS: ["circle", "square", "diamond", "triangle-up", "triangle-down", "pentagon", "hexagon"],

  // Calls `draw` with the page's data, and then marks the page as ready.
  async start(draw) {
    const packed = atob(document.getElementById("data").textContent);
    const bytes = new Uint8Array(packed.length);
    for (let index = 0; index < packed.length; index++) bytes[index] = packed.charCodeAt(index);
    const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"));
    await draw(await new Response(stream).json());
    const printing = matchMedia("print");
    printing.onchange = () => Page.layOut(printing.matches);
    onbeforeprint = () => Page.layOut(true);
    onafterprint = () => Page.layOut(printing.matches);
    if (printing.matches) Page.layOut(true);
    document.body.dataset.ready = "true";
  },

  // Paper has one width, whatever the window's. Charts are drawn again for it, and a table that is too wide shrinks.
  layOut(forPaper) {
    if (document.body.classList.contains("paper") === forPaper) return;
    document.body.classList.toggle("paper", forPaper);
    for (const box of forPaper ? document.querySelectorAll(".scroll") : []) {
      box.style.removeProperty("--fit");
      const share = box.clientWidth / box.firstElementChild.getBoundingClientRect().width;
      if (share < 1) box.style.setProperty("--fit", 0.98 * share);
    }
    for (const chart of document.querySelectorAll(".js-plotly-plot")) {
      // The second drawing puts a legend that now takes other lines in its place.
      if (chart.clientWidth) Plotly.relayout(chart, { autosize: true }).then(Plotly.redraw);
    }
  },

  // Plotly reads a subset of HTML in every label.
  text: (value) => String(value).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;"),

  number: (value) =>
    value === null ? "" : (Math.abs(value) >= 1000 ? Page.whole : Page.fourDigits).format(value),
  whole: new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 }),
  allDigits: new Intl.NumberFormat("en-US", { maximumSignificantDigits: 10 }),
  fourDigits: new Intl.NumberFormat("en-US", { maximumSignificantDigits: 4 }),

  element(tag, properties = {}, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  },

  // Fills a select whose values are the indices of its labels.
  options(id, labels, selected = 0) {
    const select = document.getElementById(id);
    select.replaceChildren(...labels.map((label, index) => new Option(label, index, false, index === selected)));
    return select;
  },

  // Logarithmic if the values span a wide range.
  axis(title, values, binary = false) {
    const low = values.reduce((a, b) => Math.min(a, b), Infinity);
    const high = values.reduce((a, b) => Math.max(a, b), -Infinity);
    if (!(low > 0 && high >= (binary ? 4 : 8) * low)) return { title: { text: title }, type: "linear" };
    return { title: { text: `${title}, log scale` }, type: "log", binary, ...Page.logTicks(low, high, binary) };
  },

  // Round values that are written out in full. In a narrow range they are evenly spaced.
  logTicks(low, high, binary) {
    const ticks = [];
    if (high < 4 * low) {
      const unit = 10 ** Math.floor(Math.log10((high - low) / 4));
      const step = unit * [5, 2, 1].find((factor) => factor === 1 || 4 * factor * unit <= high - low);
      for (let count = Math.floor(low / step); count * step <= high && ticks.length < 20; count++) ticks.push(count * step);
    } else {
      const [base, wide] = binary ? [2, high > 4000 * low] : [10, high > 1000 * low];
      const steps = binary ? (high < 32 * low ? [1, 1.5] : [1]) : wide ? [1] : high < 32 * low ? [1, 2, 3, 5, 7] : [1, 2, 5];
      const stride = binary && wide ? 2 : 1;
      for (let power = Math.floor(Math.log(low) / Math.log(base)) - 1; base ** power < 2 * high; power += stride) {
        ticks.push(...steps.map((step) => step * base ** power));
      }
    }
    return { tickvals: ticks, ticktext: ticks.map(Page.allDigits.format) };
  },

  // A log axis gets new ticks for each range that the reader zooms or pans to.
  followRange(chart, changes) {
    if (!Object.keys(changes).some((key) => key.includes("range"))) return;
    const ticks = {};
    for (const name of ["xaxis", "yaxis"].filter((each) => chart.layout[each].type === "log")) {
      const { range, binary } = chart.layout[name];
      const { tickvals, ticktext } = Page.logTicks(10 ** Math.min(...range), 10 ** Math.max(...range), binary);
      Object.assign(ticks, { [`${name}.tickvals`]: tickvals, [`${name}.ticktext`]: ticktext });
    }
    if (Object.keys(ticks).length) Plotly.relayout(chart, ticks);
  },

  async plot(id, traces, layout) {
    const axis = (own) => ({
      automargin: true, gridcolor: "#e6e9ed", linecolor: "#55606e", showline: true, zeroline: false,
      ticks: "outside", exponentformat: "none", separatethousands: true, ...own,
    });
    const shared = {
      font: { family: getComputedStyle(document.body).fontFamily, size: 13, color: "#1b2430" },
      margin: { l: 72, r: 24, t: 36, b: 52 },
      showlegend: true,
      legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
      hovermode: "closest",
    };
    const buttons = [["toImage", "zoom2d", "pan2d", "resetScale2d"]];
    const isNew = !document.getElementById(id).data;
    const chart = await Plotly.react(id, traces, { ...shared, ...layout, xaxis: axis(layout.xaxis), yaxis: axis(layout.yaxis) }, {
      displaylogo: false, responsive: true, modeBarButtons: buttons,
    });
    if (isNew) chart.on("plotly_relayout", (changes) => Page.followRange(chart, changes));
    return chart;
  },
};
