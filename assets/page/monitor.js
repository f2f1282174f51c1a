// The live page and `replay --report`: one view, fed by the JSON API or by data in the document.

/* global FONT, NOTHING, byId, element, embedded, percent, count, colour, axis, percentTicks, mount, legend, offer,
   picker, dot */

"use strict";

/**
 * @typedef {(number | null)[]} Column
 * @typedef {{name: string, classes: string[], positive: string, task: string, method: string, confidence: number,
 *   windows: string[], segments: string[]}} Monitor
 * @typedef {{start: Column, end: Column, events: number[], prevalence: Column, lower: Column, upper: Column,
 *   trend: Column, counted: Column, flags: string[][], truth?: Column | null,
 *   mean?: {value: Column, lower: Column, upper: Column} | null}} Series
 * @typedef {{id: string, monitor: string, segment: Record<string, string>, state: string, kind: string,
 *   class?: string, direction?: string, from?: number, to?: number, began: string, detected: string,
 *   ended?: string}} Shift
 * @typedef {{monitor: string, window: string, class: string, segment: string}} Choice
 * @typedef {{monitors: Monitor[], shifts: Shift[],
 *   series: {window: string, segment: string, class: string, data: Series}[]}} Replay
 * @typedef {{monitor: Monitor, choice: Choice, series: Series, shifts: Shift[]}} View
 */

const POLL_MS = 2000;
const PATIENCE_MS = 15000;
const SHIFTS_A_PAGE = 20;
const BARS = 50;
const PICKERS = /** @type {const} */ (["monitor", "window", "class", "segment"]);

/** @type {Series} */
const NO_WINDOWS = {
  start: [], end: [], events: [], prevalence: [], lower: [], upper: [], trend: [], counted: [], flags: [],
};

/** Each flag's title and meaning, for a reader who is no statistician. */
const FLAGS = new Map([
  ["few_events", ["Few events", "This window is too small to say much. A longer window gives a steadier figure."]],
  ["few_labels", ["Few labelled examples",
    "The reference has few rows of some class, so the correction is rough. More labelled rows would help."]],
  ["partial", ["Partial window", "The input starts or ends inside this window, so it covers less time than usual."]],
  ["sampled", ["Sampled", "Every event was counted, but part of the estimate used a sample of them to save memory."]],
  ["unknown_version", ["Unknown model version",
    "Some events come from a model version that has no reference of its own, so their correction may be off."]],
  ["not_converged", ["Calculation unsettled", "The calculation stopped before it settled. Take the figure as rough."]],
  ["ill_conditioned", ["Classes look alike",
    "The classifier can hardly tell some classes apart, so the split between them is uncertain."]],
  ["uncalibrated", ["Scores taken on trust",
    "The scores were not checked against labelled examples. If the classifier is overconfident, the figure is off."]],
  ["poor_fit", ["Scores unlike the reference",
    "No mix of the classes explains these scores. The model or its inputs may have changed; trust the figure less."]],
  ["biased_audit", ["Audit not random",
    "The events that were given audit labels do not look like a random sample of the stream."]],
]);

const SECONDS = new Map(Object.entries({ ms: 0.001, s: 1, m: 60, h: 3600, d: 86400, w: 604800, mo: 2629800 }));

/** The columns of a chart's data, after the times. */
const [UPPER, LOWER, COUNTED, TRUTH, ESTIMATE, TREND] = [1, 2, 3, 4, 5, 6];

const replay = /** @type {Replay | null} */ (embedded());

/** @type {View | null} */
let view = null;
/** @type {[number, number] | null} The times that the reader zoomed to, which outlast new data. */
let zoom = null;
/** @type {(number | null)[]} For each point of the charts, its row in the series; null marks a gap. */
let rows = [];
let shiftsShown = SHIFTS_A_PAGE;
/** Counts refreshes, so that a slow answer cannot overwrite a later one. */
let turn = 0;
let timer = 0;

// Words

/** @param {string} segment */
function segmentName(segment) {
  return segment === "all" ? "Whole stream" : segment;
}

/** @param {Shift} shift */
function segmentOf(shift) {
  return Object.entries(shift.segment)[0]?.join("=") ?? "all";
}

/** @param {string} instant */
function epoch(instant) {
  return Date.parse(instant) / 1000;
}

const formatDay = uPlot.fmtDate("{D} {MMM} {YYYY}");
const formatClock = uPlot.fmtDate("{HH}:{mm}:{ss}");

/** @param {number} seconds */
function moment(seconds) {
  const date = new Date(seconds * 1000);
  return `${formatDay(date)}, ${formatClock(date)}`;
}

/**
 * @param {Series} series
 * @param {number} row
 */
function period(series, row) {
  const [start, end] = [series.start[row], series.end[row]];
  if (start == null || end == null) return "The whole input";
  const [first, last] = [new Date(start * 1000), new Date(end * 1000)];
  return `${moment(start)} to ${formatDay(first) === formatDay(last) ? formatClock(last) : moment(end)}`;
}

/** @param {Shift} shift */
function describe(shift) {
  if (shift.kind !== "prior") return "The scores changed in a way that no mix of the classes explains";
  const verb = shift.direction === "up" ? "rose" : "fell";
  return `${shift.class} ${verb} from ${percent(shift.from)} to ${percent(shift.to)}`;
}

/** @param {Monitor} monitor */
function intervalName(monitor) {
  return `${Number((monitor.confidence * 100).toPrecision(6))}\u00a0% interval`;
}

/** @param {number | null | undefined} value */
function grade(value) {
  return value == null ? NOTHING : value.toFixed(2);
}

/**
 * The names and values that describe one window, beside its estimate.
 * @param {Series} series
 * @param {number} row
 */
function facts(series, row) {
  const pairs = series.end[row] == null ? [] : [["Trend", percent(series.trend[row])]];
  pairs.push(["Naive count", percent(series.counted[row])]);
  if (series.truth) pairs.push(["Truth", percent(series.truth[row])]);
  if (series.mean) pairs.push(["Mean grade", grade(series.mean.value[row])]);
  pairs.push(["Events", count(series.events[row])]);
  return pairs;
}

/** @param {string[][]} pairs */
function definitions(pairs) {
  return pairs.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value)));
}

// Charts

/**
 * The rows of a series, with a null wherever windows are missing.
 * @param {Column} ends
 * @param {string} window Such as `5m` or `1h/5m`.
 */
function withGaps(ends, window) {
  const parts = Array.from(window.slice(window.indexOf("/") + 1).matchAll(/(\d+)(mo|ms|[smhdw])/g));
  const slide = parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * (SECONDS.get(unit) ?? 0), 0);
  // Calendar days and months vary in length, but never by half.
  const longest = 1.5 * (slide || Infinity);
  return ends.flatMap((end, row) => (row > 0 && Number(end) - Number(ends[row - 1]) > longest ? [null, row] : [row]));
}

/**
 * The vertical range. The widest tenth of the band may leave the chart, or one tiny window would flatten a rare class.
 * @param {uPlot} plot
 * @param {boolean} shares Whether the values lie between 0 and 1.
 * @returns {[number, number]}
 */
function verticalRange(plot, shares) {
  const [first, last] = zoom ?? [-Infinity, Infinity];
  let [low, high] = [Infinity, -Infinity];
  for (let column = 1; column < plot.data.length; column++) {
    if (!plot.series[column].show) continue;
    const values = Array.from(plot.data[column])
      .flatMap((value, at) => (value != null && plot.data[0][at] >= first && plot.data[0][at] <= last ? [value] : []))
      .sort((a, b) => a - b);
    if (values.length === 0) continue;
    const spared = column === UPPER || column === LOWER ? Math.floor(values.length / 10) : 0;
    low = Math.min(low, values[spared]);
    high = Math.max(high, values[values.length - 1 - spared]);
  }
  if (low > high) return [0, 1];
  const margin = 0.15 * (high - low) || 0.1 * Math.abs(high) || 0.01;
  if (!shares) return [low - margin, high + margin];
  return [low < high / 3 ? 0 : Math.max(0, low - margin), Math.min(1, high + margin)];
}

/**
 * The shifts that bear on the chart. Of two exclusive classes, a shift in one is a shift in the other.
 * @param {View} shown
 */
function shiftsInChart({ monitor, choice, shifts }) {
  const mirrored = monitor.classes.length === 2 && monitor.task !== "multilabel";
  return shifts.filter(
    (shift) => segmentOf(shift) === choice.segment && (mirrored || (shift.class ?? choice.class) === choice.class),
  );
}

/**
 * Runs `paint` clipped to the plotting area, and leaves the canvas as uPlot had it.
 * @param {uPlot} plot
 * @param {(ctx: CanvasRenderingContext2D) => void} paint
 */
function clipped({ ctx, bbox }, paint) {
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
  ctx.clip();
  ctx.setLineDash([]);
  paint(ctx);
  ctx.restore();
}

/**
 * Shades each shift from its beginning to its end, and marks when the alert fired.
 * @param {uPlot} plot
 */
function drawShifts(plot) {
  const shifts = view ? shiftsInChart(view) : [];
  const { left, top, width, height } = plot.bbox;
  const across = (/** @type {string} */ instant) => plot.valToPos(epoch(instant), "x", true);
  const [shade, ink, ratio] = [colour("shift")(), colour("alert")(), uPlot.pxRatio];
  clipped(plot, (ctx) => {
    ctx.font = FONT.replace("12", String(12 * ratio));
    ctx.textAlign = "left";
    ctx.textBaseline = "top";
    for (const shift of shifts) {
      const [began, detected] = [across(shift.began), across(shift.detected)];
      const ended = shift.ended ? across(shift.ended) : left + width;
      ctx.fillStyle = shade;
      ctx.fillRect(began, top, Math.max(0, ended - began), height);
      ctx.fillStyle = ink;
      ctx.fillRect(Math.round(detected), top, ratio, height);
      if (ended - detected > 40 * ratio) ctx.fillText("Alert", detected + 5 * ratio, top + 4 * ratio);
    }
  });
}

/**
 * A window without neighbours has no line or band to be part of, so it gets dots and a bar.
 * @param {uPlot} plot
 */
function drawLoneWindows(plot) {
  clipped(plot, (ctx) => {
    plot.data[0].forEach((time, at) => {
      if (rows[at] == null || rows[at - 1] != null || rows[at + 1] != null) return;
      const [upper, lower] = [plot.data[UPPER][at], plot.data[LOWER][at]];
      if (upper != null && lower != null && plot.series[UPPER].show) {
        const [top, bottom] = [plot.valToPos(upper, "y", true), plot.valToPos(lower, "y", true)];
        ctx.fillStyle = colour("band")();
        ctx.fillRect(plot.valToPos(time, "x", true) - 4 * uPlot.pxRatio, top, 8 * uPlot.pxRatio, bottom - top);
      }
      for (const [column, tone] of /** @type {const} */ ([[COUNTED, "cc"], [TRUTH, "truth"], [ESTIMATE, "accent"]])) {
        const value = plot.data[column][at];
        ctx.fillStyle = colour(tone)();
        if (value != null && plot.series[column].show) dot(plot, time, value, 3);
      }
    });
  });
}

/**
 * @param {uPlot} plot
 * @param {HTMLElement} tip
 */
function showTip(plot, tip) {
  const { idx, left = -1 } = plot.cursor;
  const row = idx == null || left < 0 ? null : rows[idx];
  tip.hidden = row == null;
  if (row == null || !view) return;
  const { series, monitor } = view;
  const pairs = [
    ["Estimate", percent(series.prevalence[row])],
    [intervalName(monitor), `${percent(series.lower[row])} to ${percent(series.upper[row])}`],
    ...facts(series, row),
  ];
  tip.replaceChildren(
    element("p", "muted", period(series, row)),
    element("dl", "", ...definitions(pairs)),
    ...series.flags[row].map((flag) => element("p", "doubt", FLAGS.get(flag)?.[0] ?? flag)),
  );
  const beside = left > plot.over.clientWidth / 2 ? left - tip.offsetWidth - 12 : left + 12;
  tip.style.left = `${Math.max(-plot.over.offsetLeft, Math.min(beside, plot.over.clientWidth - tip.offsetWidth))}px`;
}

/** @param {[number, number] | null} span */
function setZoom(span) {
  zoom = span;
  byId("unzoom").hidden = !span;
  for (const plot of [prevalenceChart, gradeChart]) plot.setData(plot.data);
}

/** @param {uPlot} plot */
function zoomToSelection(plot) {
  const { left, width } = plot.select;
  if (width > 4) setZoom([plot.posToVal(left, "x"), plot.posToVal(left + width, "x")]);
  plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
}

/**
 * @param {HTMLElement} host
 * @param {boolean} shares Whether it shows shares or grades.
 */
function timeChart(host, shares) {
  const tip = element("div", "tip");
  tip.hidden = true;
  const line = (/** @type {uPlot.Series} */ options) => ({ points: { show: false }, ...options });
  const day = "\n{D} {MMM}";
  const dated = `${day} {YYYY}`;
  const plot = mount(host, {
    scales: {
      x: { range: ({ data: [times] }) => zoom ?? timeRange(times) },
      y: { range: (self) => verticalRange(self, shares) },
    },
    axes: [
      axis({
        space: 80,
        size: 44,
        grid: { show: false },
        // A row is a tick spacing, its format, and what to add when the year, month or day turns.
        values: [
          [365 * 86400, "{YYYY}", null, null, null, null, null, null, 1],
          [28 * 86400, "{MMM}", "\n{YYYY}", null, null, null, null, null, 1],
          [86400, "{D} {MMM}", "\n{YYYY}", null, null, null, null, null, 1],
          [60, "{HH}:{mm}", dated, null, day, null, null, null, 1],
          [1, "{HH}:{mm}:{ss}", dated, null, day, null, null, null, 1],
          [0.001, "{mm}:{ss}.{fff}", dated, null, day, null, null, null, 1],
        ],
      }),
      axis({ size: 62, space: 44, ...(shares && { values: percentTicks }) }),
    ],
    series: [
      {},
      line({ stroke: "transparent" }),
      line({ stroke: "transparent" }),
      line({ stroke: colour("cc"), width: 1.5 }),
      line({ stroke: colour("truth"), width: 1.5, dash: [5, 4] }),
      line({ stroke: colour("accent"), width: 1.5 }),
      line({ stroke: colour("trend"), width: 2.25 }),
    ],
    bands: [{ series: [UPPER, LOWER], fill: colour("band") }],
    cursor: { y: false, points: { show: false }, drag: { setScale: false }, bind: { dblclick: () => null } },
    hooks: {
      drawAxes: [drawShifts],
      draw: [drawLoneWindows],
      setCursor: [(self) => showTip(self, tip)],
      setSelect: [zoomToSelection],
    },
  }, [[], [], [], [], [], [], []]);
  plot.over.append(tip);
  plot.over.addEventListener("dblclick", () => setZoom(null));
  return plot;
}

/**
 * @param {ArrayLike<number>} times
 * @returns {[number, number]}
 */
function timeRange(times) {
  const [first, last] = [times[0] ?? 0, times[times.length - 1] ?? 0];
  const margin = (last - first) / 100 || 30;
  return [first - margin, last + margin];
}

const prevalenceChart = timeChart(byId("chart"), true);
const gradeChart = timeChart(byId("grade-chart"), false);

/** @param {number[]} columns */
function toggler(...columns) {
  return (/** @type {boolean} */ show) => columns.forEach((column) => prevalenceChart.setSeries(column, { show }));
}

const [, , , , truthKey, shiftKey] = legend(byId("legend"), [
  { label: "Estimate", tone: "accent", shape: "line", toggle: toggler(ESTIMATE) },
  { label: "Interval", tone: "band", shape: "area", toggle: toggler(UPPER, LOWER) },
  { label: "Trend", tone: "trend", shape: "line", toggle: toggler(TREND) },
  { label: "Naive count", tone: "cc", shape: "line", toggle: toggler(COUNTED) },
  { label: "Truth", tone: "truth", shape: "dashed", toggle: toggler(TRUTH) },
  { label: "Shift", tone: "shift", shape: "area" },
]);

/** @param {View} shown */
function showCharts(shown) {
  const { series, choice } = shown;
  const timed = series.end[0] != null;
  byId("history").hidden = !timed;
  byId("grades").hidden = !timed || !series.mean;
  rows = timed ? withGaps(series.end, choice.window) : [];
  const end = (/** @type {number} */ at) => Number(series.end[Number(rows[at])]);
  const times = rows.map((row, at) => (row == null ? (end(at - 1) + end(at + 1)) / 2 : end(at)));
  /** @type {(...columns: (Column | null | undefined)[]) => uPlot.AlignedData} */
  const aligned = (...columns) => [
    times,
    ...columns.map((column) => rows.map((row) => (row == null ? null : (column?.[row] ?? null)))),
  ];
  const { upper, lower, counted, truth, prevalence, trend, mean } = series;
  prevalenceChart.setData(aligned(upper, lower, counted, truth, prevalence, trend));
  gradeChart.setData(aligned(mean?.upper, mean?.lower, null, null, mean?.value, null));
  truthKey.hidden = !truth;
  shiftKey.hidden = shiftsInChart(shown).length === 0;
  const windows = `${count(series.end.length)} ${series.end.length === 1 ? "window" : "windows"}`;
  byId("extent").textContent = windows;
  byId("chart").setAttribute("aria-label", `Share of ${choice.class} over ${windows}`);
}

// The rest of the page

/** @type {WeakMap<HTMLElement, string>} */
const drawnFrom = new WeakMap();

/**
 * Rebuilds a part only when its inputs change, so that focus and selected text outlast a poll.
 * @param {string} id
 * @param {unknown} inputs
 * @param {() => (Node | string)[]} build
 */
function fill(id, inputs, build) {
  const [host, text] = [byId(id), JSON.stringify(inputs)];
  if (drawnFrom.get(host) === text) return;
  drawnFrom.set(host, text);
  host.replaceChildren(...build());
}

/**
 * @param {string} id
 * @param {string} text
 */
function say(id, text) {
  fill(id, text, () => (text ? [text] : []));
}

/** @param {View} shown */
function showFigure({ monitor, choice, series }) {
  const row = series.end.length - 1;
  byId("current").hidden = row < 0;
  if (row < 0) return;
  say("subject", `Share of ${choice.class}${choice.segment === "all" ? "" : ` in ${choice.segment}`}`);
  say("figure", percent(series.prevalence[row]));
  say("interval", `${intervalName(monitor)}: ${percent(series.lower[row])} to ${percent(series.upper[row])}`);
  say("period", period(series, row));
  fill("facts", facts(series, row), () => definitions(facts(series, row)));
  fill("flags", series.flags[row], () => series.flags[row].map((flag) => {
    const [title, meaning] = FLAGS.get(flag) ?? [flag, ""];
    return element("li", "", element("strong", "doubt", `${title}.`), ` ${meaning}`);
  }));
}

/**
 * Input without times has no history to draw, so its report compares the classes instead.
 * @param {View} shown
 */
function showClasses({ choice, series }) {
  const timeless = series.end.length > 0 && series.end[0] == null;
  byId("classes").hidden = !timeless;
  if (!timeless || !replay) return;
  const shares = replay.series
    .filter((entry) => entry.window === choice.window && entry.segment === choice.segment)
    .sort((a, b) => Number(b.data.prevalence[0]) - Number(a.data.prevalence[0]));
  say("classes-title", shares.length > BARS ? `The ${BARS} largest classes` : "Every class");
  byId("class-rows").replaceChildren(...shares.slice(0, BARS).map(({ class: name, data }) => {
    const bar = element("div", "bar");
    bar.style.width = `${100 * Number(data.prevalence[0])}%`;
    return element(
      "tr", "",
      element("td", "name", name, bar),
      element("td", "number", percent(data.prevalence[0])),
      element("td", "number", `${percent(data.lower[0])} to ${percent(data.upper[0])}`),
      element("td", "number", percent(data.counted[0])),
    );
  }));
}

/**
 * A link to the series in which a shift was found.
 * @param {Shift} shift
 * @param {Choice} choice
 */
function linkTo(shift, choice) {
  const link = element("a", "", describe(shift));
  link.href = `#${new URLSearchParams({ ...choice, class: shift.class ?? choice.class, segment: segmentOf(shift) })}`;
  return link;
}

/** @param {View} shown */
function showShifts({ choice, series, shifts }) {
  const firing = shifts.filter((shift) => shift.state === "firing");
  const rank = (/** @type {Shift} */ shift) => Number(shift.state === "firing");
  const sorted = shifts.toSorted((a, b) => rank(b) - rank(a) || epoch(b.detected) - epoch(a.detected));
  byId("shifts").hidden = series.end[0] === null;
  byId("no-shifts").hidden = shifts.length > 0;
  byId("more-shifts").hidden = shifts.length <= shiftsShown;
  fill("shift-list", [sorted.slice(0, shiftsShown), choice], () => sorted.slice(0, shiftsShown).map((shift) => {
    const times = [`began ${moment(epoch(shift.began))}`, `alert ${moment(epoch(shift.detected))}`];
    if (shift.ended) times.push(`${shift.state} ${moment(epoch(shift.ended))}`);
    const badge = element("span", "badge", shift.state);
    badge.dataset.state = shift.state;
    const detail = element("p", "muted", [segmentName(segmentOf(shift)), ...times].join(" · "));
    return element("li", "", badge, element("div", "", linkTo(shift, choice), detail));
  }));
  const leading = sorted.find((shift) => rank(shift) && segmentOf(shift) === choice.segment) ?? sorted[0];
  fill("alert", firing.length > 0 && [leading, firing.length, choice], () => {
    if (firing.length === 0) return [];
    const where = segmentOf(leading) === "all" ? "" : ` in ${segmentOf(leading)}`;
    return [
      element("strong", "", `Shift${where}${replay ? ", still firing at the end" : ""}: `),
      linkTo(leading, choice),
      firing.length > 1 ? ` (and ${count(firing.length - 1)} more)` : "",
    ];
  });
}

/** @param {View} shown */
function showView(shown) {
  if (JSON.stringify(shown.choice) !== JSON.stringify(view?.choice)) setZoom(null);
  view = shown;
  document.title = `${shown.monitor.name} · priorwatch`;
  const waiting = replay ? "The input has no events here." : "No windows yet. The first appears once it has closed.";
  say("empty", shown.series.end.length > 0 ? "" : waiting);
  showFigure(shown);
  showCharts(shown);
  showClasses(shown);
  showShifts(shown);
}

/**
 * @param {"live" | "lost" | "report"} state
 * @param {string} [problem]
 */
function showStatus(state, problem = "") {
  document.body.dataset.state = state;
  say("status", { live: "Live", lost: "Disconnected", report: "Replay report" }[state]);
  say("problem", problem);
}

// Choosing and fetching

/**
 * What the URL's hash asks for, with defaults for what is missing or unknown; the pickers are set to match.
 * @param {Monitor[]} monitors
 */
function choose(monitors) {
  const asked = new URLSearchParams(location.hash.slice(1));
  const monitor = monitors.find(({ name }) => name === asked.get("monitor")) ?? monitors[0];
  /** @type {Choice} */
  const choice = {
    monitor: monitor.name,
    window: monitor.windows.find((name) => name === asked.get("window")) ?? monitor.windows[0],
    class: monitor.classes.find((name) => name === asked.get("class")) ?? monitor.positive,
    // A segment that is not listed may be on its way: the list grows as history is read.
    segment: asked.get("segment")?.match(/^.+=.*$/s)?.[0] ?? "all",
  };
  offer(picker("monitor"), monitors.map(({ name }) => name), choice.monitor);
  offer(picker("window"), monitor.windows, choice.window);
  offer(picker("class"), monitor.classes, choice.class);
  offer(picker("segment"), [...new Set(["all", ...monitor.segments, choice.segment])], choice.segment, segmentName);
  byId("pickers").hidden = false;
  return { monitor, choice };
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
async function get(path, query) {
  const url = query ? `api/${path}?${new URLSearchParams(query)}` : `api/${path}`;
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(PATIENCE_MS) }).catch(() => {
    throw new Error("priorwatch does not answer");
  });
  if (response.ok) return response.json();
  const reason = (await response.json().catch(() => null))?.error ?? `status ${response.status}`;
  throw new Error(`The server refused: ${reason}`);
}

async function poll() {
  const mine = ++turn;
  clearTimeout(timer);
  try {
    /** @type {Monitor[]} */
    const monitors = await get("monitors");
    if (mine !== turn) return;
    if (monitors.length === 0) {
      say("empty", "No monitor is running yet.");
    } else {
      const { monitor, choice } = choose(monitors);
      const [series, shifts] = await Promise.all([get("series", choice), get("shifts", { monitor: monitor.name })]);
      if (mine !== turn) return;
      showView({ monitor, choice, series, shifts });
    }
    showStatus("live");
  } catch (error) {
    if (mine !== turn) return;
    const reason = error instanceof Error ? error.message : String(error);
    if (!view) say("empty", "");
    showStatus("lost", `${reason}. ${view ? "What you see may be out of date. " : ""}Trying again…`);
  }
  // A hidden tab rests, and catches up when it is shown.
  if (!document.hidden) timer = setTimeout(poll, POLL_MS);
}

function refresh() {
  if (!replay) return void poll();
  const { monitor, choice } = choose(replay.monitors);
  const found = replay.series.find(
    (entry) => entry.window === choice.window && entry.segment === choice.segment && entry.class === choice.class,
  );
  showView({ monitor, choice, series: found?.data ?? NO_WINDOWS, shifts: replay.shifts });
  showStatus("report");
}

for (const name of PICKERS) {
  picker(name).addEventListener("change", () => {
    // Another monitor has its own windows, classes and segments.
    const kept = name === "monitor" ? [name] : PICKERS;
    location.hash = String(new URLSearchParams(kept.map((id) => [id, picker(id).value])));
  });
}
byId("unzoom").addEventListener("click", () => setZoom(null));
byId("more-shifts").addEventListener("click", () => {
  shiftsShown *= 5;
  if (view) showShifts(view);
});
addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !replay) poll();
});
say("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
refresh();
