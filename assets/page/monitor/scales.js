// Where the charts' points lie: their columns, the gaps between windows, and the range of each axis.

/* global current */
/* exported UPPER, LOWER, COUNTED, TRUTH, ESTIMATE, TREND, withGaps, timeRange, verticalRange */

"use strict";

const SECONDS = new Map(Object.entries({ ms: 0.001, s: 1, m: 60, h: 3600, d: 86400, w: 604800, mo: 2629800 }));

/** The columns of a chart's data, after the times. */
const [UPPER, LOWER, COUNTED, TRUTH, ESTIMATE, TREND] = [1, 2, 3, 4, 5, 6];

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
 * @param {ArrayLike<number>} times
 * @returns {[number, number]}
 */
function timeRange(times) {
  const first = times[0] ?? 0;
  const last = times[times.length - 1] ?? 0;
  const margin = (last - first) / 100 || 30;
  return [first - margin, last + margin];
}

/**
 * The vertical range. The widest tenth of the band may leave the chart, or one tiny window would flatten a rare class.
 * @param {uPlot} plot
 * @param {boolean} shares Whether the values lie between 0 and 1.
 * @returns {[number, number]}
 */
function verticalRange(plot, shares) {
  const [first, last] = current.zoom ?? [-Infinity, Infinity];
  let low = Infinity;
  let high = -Infinity;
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
