// The shapes of the JSON API and of a report's data. Only the type checker reads this file.

/**
 * @typedef {(number | null)[]} Column
 * @typedef {{name: string, classes: string[], positive: string, task: string, method: string, confidence: number,
 *   windows: string[], segments: string[]}} Monitor
 * @typedef {{start: Column, end: Column, events: number[], prevalence: Column, lower: Column, upper: Column,
 *   trend: Column, counted: Column, flags: string[][], truth?: Column | null,
 *   mean?: {value: Column, lower: Column, upper: Column} | null}} Series
 * @typedef {{id: string, monitor: string, segment: Record<string, string>, state: string, kind: string,
 *   class?: string, direction?: string, from?: number, to?: number, began: string, detected: string,
 *   ended?: string}} Shift
 * @typedef {{monitor: string, window: string, class: string, segment: string}} Choice
 * @typedef {{monitors: Monitor[], shifts: Shift[],
 *   series: {window: string, segment: string, class: string, data: Series}[]}} Replay
 * @typedef {{monitor: Monitor, choice: Choice, series: Series, shifts: Shift[]}} View
 */
