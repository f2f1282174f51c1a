// Choosing a monitor, window, class and segment. The choice is kept in the URL's hash.

/* global byId, picker, offer, segmentName */
/* exported choose */

"use strict";

const PICKERS = /** @type {const} */ (["monitor", "window", "class", "segment"]);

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

for (const name of PICKERS) {
  picker(name).addEventListener("change", () => {
    // Another monitor has its own windows, classes and segments.
    const kept = name === "monitor" ? [name] : PICKERS;
    location.hash = String(new URLSearchParams(kept.map((id) => [id, picker(id).value])));
  });
}
