// What the page is showing.

/* global embedded */
/* exported replay, current */

"use strict";

const replay = /** @type {Replay | null} */ (embedded());

const current = {
  /** @type {View | null} */
  view: null,
  /** @type {[number, number] | null} The times that the reader zoomed to, which outlast new data. */
  zoom: null,
  /** @type {(number | null)[]} For each point of the charts, its row in the series; null marks a gap. */
  rows: [],
};
