// The newest window's figure, and the table of classes.

/* global byId, element, percent, FLAGS, period, intervalName, facts, replay, fill, say, definitions */
/* exported showFigure, showClasses */

"use strict";

const BARS = 50;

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
