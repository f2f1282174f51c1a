// Filling the document's elements.

/* global byId, element */
/* exported fill, say, definitions */

"use strict";

/** @type {WeakMap<HTMLElement, string>} */
const drawnFrom = new WeakMap();

/**
 * Rebuilds a part only when its inputs change, so that focus and selected text outlast a poll.
 * @param {string} id
 * @param {unknown} inputs
 * @param {() => (Node | string)[]} build
 */
function fill(id, inputs, build) {
  const host = byId(id);
  const text = JSON.stringify(inputs);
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

/** @param {string[][]} pairs */
function definitions(pairs) {
  return pairs.map(([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value)));
}
