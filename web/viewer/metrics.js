// What the page can count: each source of the recording, and how its amounts are worded.

import { count, counted, duration } from "common/format.js";
import { makeTree } from "viewer/shape.js";
/** @import { Recording, Rows } from "viewer/recording.js" */
/** @import { Tree } from "viewer/shape.js" */

/** @typedef {Rows & {tree: Tree}} Metric */

/** @param {Recording} recording */
export function metricNames({ metrics, waits }) {
  const names = [
    ...metrics.map(({ name }) => name),
    waits.isRecorded ? "off-cpu" : "",
    waits.hasWakers ? "wakers" : "",
  ].filter(Boolean);
  return names.length > 0 ? names : [""];
}

/**
 * Continues each wait's stack with "--" and then its waker's, upside down. Such stacks share little,
 * so they are made only if they are asked for.
 * @param {Recording} recording
 */
function joinWakers(recording) {
  const { functions, places, tree, waits } = recording;
  const separator = places.function.push(functions.name.push("--") - 1) - 1;
  functions.object.push("");
  functions.kind.push("mark");
  for (const column of [places.file, places.line, places.isInlined]) column.push(0);

  const [parents, own] = [[...tree.parent], [...tree.place]];
  /** @type {Map<number, number>} */
  const ends = new Map();
  const add = (/** @type {number} */ parent, /** @type {number} */ place) => {
    own.push(place);
    return parents.push(parent) - 1;
  };
  const node = waits.node.map((waiter, wait) => {
    const key = waiter * tree.parent.length + waits.wakerNode[wait];
    let end = ends.get(key);
    if (end !== undefined) return end;
    end = add(waiter, separator);
    for (let waker = waits.wakerNode[wait]; waker > 0; waker = tree.parent[waker]) end = add(end, tree.place[waker]);
    ends.set(key, end);
    return end;
  });
  return { tree: makeTree(recording, parents, own, [node]), node, site: waits.wakerSite };
}

/**
 * @param {Recording} recording
 * @param {string} name
 * @returns {Metric}
 */
export function makeMetric(recording, name) {
  const { metrics, waits, tree } = recording;
  if (name !== "off-cpu" && name !== "wakers")
    return { ...(metrics.find((each) => each.name === name) ?? metrics[0]), tree };
  return { ...waits, name, rows: "waits", unit: "microseconds", tree, ...(name === "wakers" && joinWakers(recording)) };
}

/**
 * A sum of weights, as a number or a time.
 * @param {number} value
 * @param {Rows} metric
 */
export function figure(value, { isClock, unit }) {
  return isClock || unit === "count" ? count(value) : duration(unit === "microseconds" ? 1000 * value : value);
}

/**
 * The same, with what it is of.
 * @param {number} value
 * @param {Rows} metric
 */
export function amount(value, metric) {
  if (metric.isClock || metric.name === "calls") return counted(value, metric.isClock ? "sample" : "call");
  return `${figure(value, metric)} ${metric.rows === "waits" ? "blocked" : metric.name === "call-time" ? "in calls" : metric.name.replace(/^call:/, "of ")}`;
}

/**
 * @param {Recording} recording
 * @param {Rows} metric
 */
export function explainEmptiness({ summary }, metric) {
  if (metric.rows === "waits") return "No thread was blocked in this selection.";
  if (metric.rows === "calls") return "No call was counted in this selection.";
  if (metric.time.length > 0)
    return "No samples fell in this selection. A process that runs for less than one period may have none.";
  if (!metric.name) return "This recording was made with --no-samples, so it has processes but no stacks.";
  if (summary.processes === 0) return "No process ran in the scope of this recording, so there is nothing to show.";
  return `No samples of ${metric.name} were taken: too little was done. A higher -F takes more.`;
}
