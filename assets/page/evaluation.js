// `evaluate --report`: how wrong each method is on samples whose true prevalence is known.

/* global NOTHING, byId, element, embedded, percent, count, colour, axis, percentTicks, mount, legend, offer, picker,
   dot */

"use strict";

/**
 * @typedef {"ae" | "rae" | "kld" | "nae"} Measure
 * @typedef {{method: string, coverage: number | null} & Record<Measure, number | null>} Scored
 * @typedef {{truth: number[], shift: number, estimates: Record<string, number[] | undefined>}} Sample
 * @typedef {{score: number, frequency: number, rows: number}} Bin
 * @typedef {{classes: string[], protocol: string, size: number, method: string, conclusion: string[],
 *   methods: Scored[], samples: Sample[], reliability: {raw?: Bin[], calibrated?: Bin[]} | null}} Evaluation
 */

const evaluation = /** @type {Evaluation} */ (embedded());
const methodNames = evaluation.methods.map(({ method }) => method);

/** @type {Measure[]} */
const MEASURES = ["ae", "rae", "kld", "nae"];
const SHIFT_GROUPS = 10;

const METHODS = new Map([
  ["auto", "the default"],
  ["sld", "expectation maximisation"],
  ["acc", "adjusted count"],
  ["pacc", "adjusted mean score"],
  ["cc", "naive count"],
  ["pcc", "mean score"],
]);

const PROTOCOLS = new Map([
  ["app", "with class shares drawn at random from all that are possible"],
  ["grid", "with class shares on a grid"],
  ["npp", "with natural class shares"],
]);

/** @param {string} method */
function toneOf(method) {
  return METHODS.has(method) ? method : "truth";
}

/** @param {number[]} values */
function average(values) {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/**
 * @param {string} across
 * @param {string} up
 */
function shareAxes(across, up) {
  return [
    axis({ label: across, values: percentTicks, size: 30, space: 64 }),
    axis({ label: up, values: percentTicks, size: 56, space: 44 }),
  ];
}

/**
 * A chart with the same range on both axes, and the line on which they agree.
 * @param {HTMLElement} host
 * @param {uPlot.Axis[]} axes
 * @param {(plot: uPlot) => void} paint
 */
function agreementChart(host, axes, paint) {
  /** @type {(plot: uPlot) => [number, number]} */
  const range = ({ data: [ends] }) => [ends[0], ends[1]];
  /** @param {uPlot} plot */
  const draw = (plot) => {
    plot.ctx.save();
    plot.ctx.setLineDash([]);
    paint(plot);
    plot.ctx.restore();
  };
  return mount(host, {
    scales: { x: { time: false, range }, y: { range } },
    axes,
    series: [{}, { stroke: colour("truth"), dash: [5, 4], points: { show: false } }],
    cursor: { show: false },
    hooks: { drawAxes: [draw] },
  }, [[0, 1], [0, 1]]);
}

function showConclusion() {
  const { conclusion, samples, size, protocol } = evaluation;
  byId("conclusion").replaceChildren(...conclusion.map((sentence) => element("p", "", sentence)));
  byId("setting").textContent =
    `From ${count(samples.length)} samples of ${count(size)} events, ${PROTOCOLS.get(protocol) ?? protocol}.`;
}

function showMethods() {
  const lowest = MEASURES.map((measure) => Math.min(...evaluation.methods.map((row) => row[measure] ?? Infinity)));
  byId("methods").replaceChildren(...evaluation.methods.map((row) => element(
    "tr", row.method === evaluation.method ? "chosen" : "",
    element("td", "", row.method, " ", element("span", "muted wide", METHODS.get(row.method) ?? "")),
    ...MEASURES.map((measure, at) =>
      element("td", row[measure] === lowest[at] ? "number best" : "number", row[measure]?.toPrecision(3) ?? NOTHING)),
    element("td", "number", percent(row.coverage)),
  )));
}

function showDiagonal() {
  const { classes, samples } = evaluation;
  /** @type {{method: string, points: number[][]}[]} */
  let clouds = [];
  const plot = agreementChart(byId("diagonal"), shareAxes("True share", "Estimated share"), (self) => {
    self.ctx.globalAlpha = samples.length > 2000 ? 0.3 : 0.6;
    for (const { method, points } of clouds) {
      self.ctx.fillStyle = colour(toneOf(method))();
      for (const [truth, estimate] of points) dot(self, truth, estimate, 2.25);
    }
  });
  const update = () => {
    const asked = new URLSearchParams(location.hash.slice(1));
    const name = classes.find((known) => known === asked.get("class")) ?? classes[classes.length - 1];
    const chosen = methodNames.find((known) => known === asked.get("method")) ?? evaluation.method;
    offer(picker("class"), classes, name);
    offer(picker("method"), methodNames, chosen);
    const at = classes.indexOf(name);
    clouds = [...new Set(["cc", chosen])].filter((method) => methodNames.includes(method)).map((method) => ({
      method,
      points: samples.flatMap(({ truth, estimates }) => {
        const estimate = estimates[method]?.[at];
        return estimate == null ? [] : [[truth[at], estimate]];
      }),
    }));
    legend(byId("diagonal-legend"), clouds.toReversed().map(({ method }) => (
      { label: method === "cc" ? "cc (naive count)" : method, tone: toneOf(method), shape: "dot" }
    )));
    const values = clouds.flatMap(({ points }) => points.flat());
    const [low, high] = [values.reduce((a, b) => Math.min(a, b), 1), values.reduce((a, b) => Math.max(a, b), 0)];
    const margin = 0.05 * (high - low) || 0.01;
    const ends = low > high ? [0, 1] : [Math.max(0, low - margin), Math.min(1, high + margin)];
    plot.setData([ends, ends]);
  };
  for (const id of ["class", "method"]) {
    picker(id).addEventListener("change", () => {
      location.hash = String(new URLSearchParams({ class: picker("class").value, method: picker("method").value }));
    });
  }
  addEventListener("hashchange", update);
  update();
}

/** The samples in order of shift, in groups of about equal size. Equal shifts, as on a grid, stay together. */
function groupsByShift() {
  const sorted = evaluation.samples.toSorted((a, b) => a.shift - b.shift);
  /** @type {Sample[][]} */
  const groups = [];
  sorted.forEach((sample, at) => {
    const due = at >= (groups.length * sorted.length) / SHIFT_GROUPS;
    if (at === 0 || (due && sample.shift > sorted[at - 1].shift)) groups.push([]);
    groups[groups.length - 1].push(sample);
  });
  return groups;
}

/**
 * @param {Sample[]} samples
 * @param {string} method
 */
function absoluteError(samples, method) {
  const errors = samples.flatMap(({ truth, estimates }) => {
    const estimate = estimates[method];
    return estimate ? [average(truth.map((share, at) => Math.abs(share - estimate[at])))] : [];
  });
  return errors.length > 0 ? average(errors) : null;
}

function showErrors() {
  const groups = groupsByShift();
  /** @type {uPlot.Scale} */
  const fromZero = { time: false, range: (_plot, _low, high) => [0, 1.05 * high || 0.01] };
  const plot = mount(byId("error"), {
    scales: { x: fromZero, y: fromZero },
    axes: shareAxes("Shift", "Mean absolute error"),
    series: [{}, ...methodNames.map((method) => {
      const stroke = colour(toneOf(method));
      return { stroke, width: method === evaluation.method ? 3 : 1.5, points: { show: true, size: 5, fill: stroke } };
    })],
    cursor: { show: false },
  }, [
    groups.map((group) => average(group.map(({ shift }) => shift))),
    ...methodNames.map((method) => groups.map((group) => absoluteError(group, method))),
  ]);
  legend(byId("error-legend"), methodNames.map((method, at) => (
    { label: method, tone: toneOf(method), shape: "line", toggle: (show) => plot.setSeries(at + 1, { show }) }
  )));
}

function showReliability() {
  const curves = [
    { label: "Raw scores", tone: "cc", bins: evaluation.reliability?.raw ?? [] },
    { label: "Calibrated", tone: "accent", bins: evaluation.reliability?.calibrated ?? [] },
  ].map((curve) => ({ ...curve, bins: curve.bins.filter(({ rows }) => rows > 0) })).filter(({ bins }) => bins.length);
  byId("calibration").hidden = curves.length === 0;
  const most = Math.max(...curves.flatMap(({ bins }) => bins.map(({ rows }) => rows)));
  legend(byId("reliability-legend"), curves.map(({ label, tone }) => ({ label, tone, shape: "dot" })));
  agreementChart(byId("reliability"), shareAxes("Score", "How often it came true"), (plot) => {
    const { ctx } = plot;
    ctx.lineWidth = 1.5 * uPlot.pxRatio;
    for (const { tone, bins } of curves) {
      ctx.strokeStyle = ctx.fillStyle = colour(tone)();
      ctx.beginPath();
      for (const bin of bins) ctx.lineTo(plot.valToPos(bin.score, "x", true), plot.valToPos(bin.frequency, "y", true));
      ctx.stroke();
      for (const bin of bins) dot(plot, bin.score, bin.frequency, 2 + 4 * Math.sqrt(bin.rows / most));
    }
  });
}

showConclusion();
showMethods();
showDiagonal();
showErrors();
showReliability();
