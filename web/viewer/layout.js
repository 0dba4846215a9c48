// Packs the tree of processes into rows. A subtree is a box, and goes into the highest gap below its
// parent.

/** @import { Recording } from "viewer/recording.js" */

/**
 * @typedef {object} Layout
 * @property {number[][]} children Of each process, in order of start. Those of 0 are the roots.
 * @property {Int32Array} parent The nearest ancestor that is shown, or 0.
 * @property {Float64Array} reach When a process and all below it have ended.
 * @property {Int32Array} row
 * @property {number[][]} rows The processes in each row, in order of start.
 */

/**
 * Gives each box its offset, and returns how many rows they take.
 * @param {number[]} boxes In order of start.
 * @param {number[]} start
 * @param {Float64Array} reach
 * @param {Int32Array} height
 * @param {Int32Array} offset
 */
function pack(boxes, start, reach, height, offset) {
  if (boxes.length === 1) return height[boxes[0]];
  /** @type {number[]} */
  const busyUntil = [];
  // No row before `top` is free before `firstFree`, which spares crowds a search for each.
  let top = 0;
  let firstFree = Infinity;
  for (const id of boxes) {
    if (start[id] >= firstFree) [top, firstFree] = [0, Infinity];
    while (top < busyUntil.length && busyUntil[top] > start[id]) {
      firstFree = Math.min(firstFree, busyUntil[top++]);
    }
    let first = top;
    for (let row = top; row < first + height[id] && row < busyUntil.length; row++) {
      if (busyUntil[row] > start[id]) first = row + 1;
    }
    for (let row = first; row < first + height[id]; row++) busyUntil[row] = reach[id];
    offset[id] = first;
  }
  return busyUntil.length;
}

/**
 * @param {Recording} recording
 * @returns {Layout}
 */
export function layOut({ processes }) {
  const { start, shown } = processes;
  const total = start.length;
  const byStart = (/** @type {number} */ a, /** @type {number} */ b) => start[a] - start[b] || a - b;
  const parent = new Int32Array(total);
  /** @type {number[][]} */
  const children = Array.from(start, () => []);
  for (let id = 1; id < total; id++) {
    const own = processes.parent[id];
    parent[id] = shown[own] ? own : parent[own];
    if (shown[id]) children[parent[id]].push(id);
  }

  // A parent's id is lower than its children's.
  const reach = Float64Array.from(processes.end);
  const height = new Int32Array(total);
  const row = new Int32Array(total);
  for (let id = total - 1; id >= 0; id--) {
    height[id] = 1 + pack(children[id].sort(byStart), start, reach, height, row);
    if (shown[id]) reach[parent[id]] = Math.max(reach[parent[id]], reach[id]);
  }

  /** @type {number[][]} */
  const rows = Array.from({ length: height[0] - 1 }, () => []);
  row[0] = -1;
  for (let id = 1; id < total; id++) {
    row[id] += row[parent[id]] + 1;
    if (shown[id]) rows[row[id]].push(id);
  }
  for (const each of rows) each.sort(byStart);
  return { children, parent, reach, row, rows };
}
