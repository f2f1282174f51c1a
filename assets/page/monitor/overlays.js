// What is drawn on a chart beside its lines: shifts, lone windows and the tooltip.

/* global FONT, element, percent, colour, dot, FLAGS, segmentOf, epoch, period, intervalName, facts, current,
   definitions, UPPER, LOWER, COUNTED, TRUTH, ESTIMATE */
/* exported shiftsInChart, drawShifts, drawLoneWindows, showTip */

"use strict";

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
  const shifts = current.view ? shiftsInChart(current.view) : [];
  const { left, top, width, height } = plot.bbox;
  const across = (/** @type {string} */ instant) => plot.valToPos(epoch(instant), "x", true);
  const shade = colour("shift")();
  const ink = colour("alert")();
  const ratio = uPlot.pxRatio;
  clipped(plot, (ctx) => {
    ctx.font = FONT.replace("12", String(12 * ratio));
    ctx.textAlign = "left";
    ctx.textBaseline = "top";
    for (const shift of shifts) {
      const began = across(shift.began);
      const detected = across(shift.detected);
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
      const { rows } = current;
      if (rows[at] == null || rows[at - 1] != null || rows[at + 1] != null) return;
      const upper = plot.data[UPPER][at];
      const lower = plot.data[LOWER][at];
      if (upper != null && lower != null && plot.series[UPPER].show) {
        const top = plot.valToPos(upper, "y", true);
        const bottom = plot.valToPos(lower, "y", true);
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
  const row = idx == null || left < 0 ? null : current.rows[idx];
  tip.hidden = row == null;
  if (row == null || !current.view) return;
  const { series, monitor } = current.view;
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
