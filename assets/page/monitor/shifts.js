// The list of shifts, and the notice of those that are firing.

/* global byId, element, count, segmentName, segmentOf, epoch, moment, describe, replay, current, fill */
/* exported showShifts */

"use strict";

const SHIFTS_A_PAGE = 20;

let shiftsShown = SHIFTS_A_PAGE;

/**
 * A link to the series in which a shift was found.
 * @param {Shift} shift
 * @param {Choice} choice
 */
function linkTo(shift, choice) {
  const link = element("a", "", describe(shift));
  link.href = `#${new URLSearchParams({ ...choice, class: shift.class ?? choice.class, segment: segmentOf(shift) })}`;
  return link;
}

/** @param {View} shown */
function showShifts({ choice, series, shifts }) {
  const firing = shifts.filter((shift) => shift.state === "firing");
  const rank = (/** @type {Shift} */ shift) => Number(shift.state === "firing");
  const sorted = shifts.toSorted((a, b) => rank(b) - rank(a) || epoch(b.detected) - epoch(a.detected));
  byId("shifts").hidden = series.end[0] === null;
  byId("no-shifts").hidden = shifts.length > 0;
  byId("more-shifts").hidden = shifts.length <= shiftsShown;
  fill("shift-list", [sorted.slice(0, shiftsShown), choice], () => sorted.slice(0, shiftsShown).map((shift) => {
    const times = [`began ${moment(epoch(shift.began))}`, `alert ${moment(epoch(shift.detected))}`];
    if (shift.ended) times.push(`${shift.state} ${moment(epoch(shift.ended))}`);
    const badge = element("span", "badge", shift.state);
    badge.dataset.state = shift.state;
    const detail = element("p", "muted", [segmentName(segmentOf(shift)), ...times].join(" · "));
    return element("li", "", badge, element("div", "", linkTo(shift, choice), detail));
  }));
  const leading = sorted.find((shift) => rank(shift) && segmentOf(shift) === choice.segment) ?? sorted[0];
  fill("alert", firing.length > 0 && [leading, firing.length, choice], () => {
    if (firing.length === 0) return [];
    const where = segmentOf(leading) === "all" ? "" : ` in ${segmentOf(leading)}`;
    return [
      element("strong", "", `Shift${where}${replay ? ", still firing at the end" : ""}: `),
      linkTo(leading, choice),
      firing.length > 1 ? ` (and ${count(firing.length - 1)} more)` : "",
    ];
  });
}

byId("more-shifts").addEventListener("click", () => {
  shiftsShown *= 5;
  if (current.view) showShifts(current.view);
});
