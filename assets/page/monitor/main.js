// The live page and `replay --report`: one view, fed by the JSON API or by data in the document.

/* global replay, current, say, setZoom, showCharts, showFigure, showClasses, showShifts, choose */

"use strict";

const POLL_MS = 2000;
const TIMEOUT_MS = 15000;

/** @type {Series} */
const NO_WINDOWS = {
  start: [], end: [], events: [], prevalence: [], lower: [], upper: [], trend: [], counted: [], flags: [],
};

/** Counts refreshes, so that a slow answer cannot overwrite a later one. */
let turn = 0;
let timer = 0;

/** @param {View} shown */
function showView(shown) {
  if (JSON.stringify(shown.choice) !== JSON.stringify(current.view?.choice)) setZoom(null);
  current.view = shown;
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

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 */
async function get(path, query) {
  const url = query ? `api/${path}?${new URLSearchParams(query)}` : `api/${path}`;
  const response = await fetch(url, { cache: "no-store", signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {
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
    if (!current.view) say("empty", "");
    showStatus("lost", `${reason}. ${current.view ? "What you see may be out of date. " : ""}Trying again…`);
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

addEventListener("hashchange", refresh);
document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !replay) poll();
});

refresh();
