// What the monitor page and the evaluation report share. The binary joins uPlot, this file and one page's files
// into a single classic script, so the names declared here are that page's globals. A file's `global` comment lists
// what it takes from those before it, in the order of src/serve/page.rs.

/* exported NOTHING, byId, element, embedded, percent, count, colour, axis, percentTicks, mount, legend, offer,
   picker, dot */

"use strict";

const FONT = "12px system-ui, sans-serif";
const NOTHING = "–";

/** @param {string} id */
function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no #${id}`);
  return found;
}

/** @param {string} id */
function picker(id) {
  return /** @type {HTMLSelectElement} */ (byId(id));
}

/**
 * Strings become text nodes, so a name from an event is never parsed as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @returns {unknown} The report's data, or null on the live page. */
function embedded() {
  return JSON.parse(byId("data").textContent ?? "null");
}

/**
 * A share to two or three digits, counted from the nearer of 0 and 100 %, so that rare classes stay readable.
 * @param {number | null | undefined} share
 */
function percent(share) {
  if (share == null) return NOTHING;
  const edge = Math.min(share, 1 - share);
  const decimals = edge <= 0 ? 0 : Math.min(4, Math.max(1, -Math.floor(Math.log10(3 * edge))));
  return `${(share * 100).toFixed(decimals)}\u00a0%`;
}

/** @param {number} value */
function count(value) {
  return value.toLocaleString("en");
}

/** @type {(plot: uPlot, ticks: number[]) => string[]} */
const percentTicks = (_, ticks) => ticks.map((tick) => `${Number((tick * 100).toPrecision(8))}\u00a0%`);

/**
 * A colour of style.css, looked up at each drawing so that it follows the light or dark scheme.
 * @param {string} name
 */
function colour(name) {
  return () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * @param {uPlot.Axis} options
 * @returns {uPlot.Axis}
 */
function axis(options) {
  return {
    font: FONT,
    labelFont: FONT,
    labelSize: 20,
    stroke: colour("muted"),
    grid: { stroke: colour("grid"), width: 1 },
    ticks: { show: false },
    ...options,
  };
}

/**
 * Draws a chart that fills `host` and follows its size and the colour scheme. uPlot's own legend stays off.
 * @param {HTMLElement} host
 * @param {Omit<uPlot.Options, "width" | "height">} options
 * @param {uPlot.AlignedData} data
 */
function mount(host, options, data) {
  const size = () => ({ width: host.clientWidth || 300, height: host.clientHeight || 200 });
  const plot = new uPlot({ padding: [12, 30, 0, 0], ...options, ...size(), legend: { show: false } }, data, host);
  new ResizeObserver(() => plot.setSize(size())).observe(host);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot.redraw(false));
  return plot;
}

/**
 * Fills a disc at a point given in the chart's own units.
 * @param {uPlot} plot
 * @param {number} x
 * @param {number} y
 * @param {number} radius In CSS pixels.
 */
function dot(plot, x, y, radius) {
  plot.ctx.beginPath();
  plot.ctx.arc(plot.valToPos(x, "x", true), plot.valToPos(y, "y", true), radius * uPlot.pxRatio, 0, 2 * Math.PI);
  plot.ctx.fill();
}

/**
 * @typedef {object} Key One entry of a legend.
 * @property {string} label
 * @property {string} tone A colour of style.css.
 * @property {"line" | "dashed" | "area" | "dot"} shape
 * @property {(shown: boolean) => void} [toggle] Makes the entry a button that hides and shows what it names.
 */

/**
 * @param {HTMLElement} host
 * @param {Key[]} keys
 */
function legend(host, keys) {
  const entries = keys.map(({ label, tone, shape, toggle }) => {
    const swatch = element("span", `swatch ${shape}`);
    swatch.style.color = `var(--${tone})`;
    const entry = element(toggle ? "button" : "span", "key", swatch, label);
    if (toggle) {
      entry.setAttribute("aria-pressed", "true");
      entry.title = "Hide or show";
      entry.addEventListener("click", () => {
        const shown = entry.getAttribute("aria-pressed") !== "true";
        entry.setAttribute("aria-pressed", String(shown));
        toggle(shown);
      });
    }
    return entry;
  });
  host.replaceChildren(...entries);
  return entries;
}

/**
 * Sets a picker's options, and leaves it alone when they are the same: rebuilding would close an open list.
 * @param {HTMLSelectElement} select
 * @param {string[]} values
 * @param {string} chosen
 * @param {(value: string) => string} [label]
 */
function offer(select, values, chosen, label = (value) => value) {
  const present = Array.from(select.options, (option) => option.value);
  if (present.length !== values.length || present.some((value, index) => value !== values[index])) {
    select.replaceChildren(...values.map((value) => new Option(label(value), value)));
  }
  if (select.value !== chosen) select.value = chosen;
  select.disabled = values.length < 2;
}
