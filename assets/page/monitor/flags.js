// What each flag of a window means.

/* exported FLAGS */

"use strict";

/** Each flag's title and meaning, for a reader who is no statistician. */
const FLAGS = new Map([
  ["few_events", ["Few events", "This window is too small to say much. A longer window gives a steadier figure."]],
  ["few_labels", ["Few labelled examples",
    "The reference has few rows of some class, so the correction is rough. More labelled rows would help."]],
  ["partial", ["Partial window", "The input starts or ends inside this window, so it covers less time than usual."]],
  ["incomplete", ["Events missing",
    "Some of this window's events could not be counted: they came too late, were deleted, or could not be read."]],
  ["sampled", ["Sampled", "Every event was counted, but part of the estimate used a sample of them to save memory."]],
  ["unknown_version", ["Unknown model version",
    "Some events come from a model version that has no reference of its own, so their correction may be off."]],
  ["not_converged", ["Calculation unsettled", "The calculation stopped before it settled. Take the figure as rough."]],
  ["ill_conditioned", ["Classes look alike",
    "The classifier can hardly tell some classes apart, so the split between them is uncertain."]],
  ["uncalibrated", ["Scores taken on trust",
    "The scores were not checked against labelled examples. If the classifier is overconfident, the figure is off."]],
  ["poor_fit", ["Scores unlike the reference",
    "No mix of the classes explains these scores. The model or its inputs may have changed; trust the figure less."]],
  ["biased_audit", ["Audit not random",
    "The events that were given audit labels do not look like a random sample of the stream."]],
  ["biased_reference", ["Reference not random",
    "The labelled examples seem to have been picked by their scores. Without weights for them, the figure is off."]],
  ["misread", ["Scores look misread",
    "No mix of the classes gives scores like these. Check that the right fields are read, in the right order."]],
]);
