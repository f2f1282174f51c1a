// The charts of prevalence and mean grade, with their legend and zoom.

/* global byId, element, count, percentTicks, colour, axis, mount, legend, current, say, UPPER, LOWER, COUNTED, TRUTH,
   ESTIMATE, TREND, withGaps, timeRange, verticalRange, shiftsInChart, drawShifts, drawLoneWindows, showTip */
/* exported setZoom, showCharts */

"use strict";

/** @param {[number, number] | null} span */
function setZoom(span) {
  current.zoom = span;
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
      x: { range: ({ data: [times] }) => current.zoom ?? timeRange(times) },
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
  const rows = timed ? withGaps(series.end, choice.window) : [];
  current.rows = rows;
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

byId("unzoom").addEventListener("click", () => setZoom(null));

say("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
