// Names, times and figures as text.

/* global NOTHING, percent, count */
/* exported segmentName, segmentOf, epoch, moment, period, describe, intervalName, facts */

"use strict";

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
  const start = series.start[row];
  const end = series.end[row];
  if (start == null || end == null) return "The whole input";
  const first = new Date(start * 1000);
  const last = new Date(end * 1000);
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
