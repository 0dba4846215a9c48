// Draws a thread's lane. Where several states share a pixel, each gets its share of the height.

import { firstIndex } from "common/data.js";
import { STATES } from "viewer/threads.js";
/** @import { Timeline } from "viewer/timeline.js" */

/** @type {Record<string, string>} The style sheet's colour for each state and kind of wait. Others are "idle". */
export const STATE_COLOURS = {
  [STATES[0]]: "running",
  [STATES[1]]: "runnable",
  [STATES[3]]: "unsure",
  [STATES[4]]: "line",
  lock: "lock",
  gil: "lock",
  pipe: "io",
  socket: "io",
  disk: "io",
};
const COLOURS = ["running", "runnable", "lock", "io", "unsure", "idle", "line"];
const LABEL_WIDTH = 44;

/**
 * Adds to each pixel's bin the part of it that a stretch covers, times `density`.
 * @param {Float32Array} bins
 * @param {number} left
 * @param {number} right
 */
export function spread(bins, left, right, density = 1) {
  for (let x = Math.max(0, Math.floor(left)); x < right && x < bins.length; x++) {
    bins[x] += density * (Math.min(right, x + 1) - Math.max(left, x));
  }
}

/**
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 * @param {number} thread
 * @param {number} y
 */
export function paintLane(timeline, pen, thread, y) {
  const { surface, from, to, viewer, scale } = timeline;
  const { threads, state, found, recording } = viewer;
  const lane = threads.lane(thread);
  const height = timeline.rowHeight - 2;
  const names = [...STATES, ...recording.waits.kinds];
  const colourOf = names.map((name) => COLOURS.indexOf(STATE_COLOURS[name] ?? "idle"));
  const bins = COLOURS.map(() => new Float32Array(Math.ceil(surface.width)));
  const margin = timeline.x(from);
  const wide = [];
  for (let i = firstIndex(lane.end.length, (at) => lane.end[at] > from); lane.start[i] < to; i++) {
    const [left, right] = [margin + (Math.max(lane.start[i], from) - from) * scale, margin + (Math.min(lane.end[i], to) - from) * scale];
    spread(bins[colourOf[lane.state[i]]], left, right);
    if (right - left > LABEL_WIDTH || (state.wait >= 0 && lane.wait[i] === state.wait)) wide.push([i, left, right]);
  }

  const isLit = found.threads ? found.threads[thread] : viewer.stacks.selection.threads?.[thread] !== 0;
  const filled = new Float32Array(bins[0].length);
  pen.globalAlpha = isLit ? 1 : 0.45;
  bins.forEach((shares, colour) => {
    pen.fillStyle = surface.colour(COLOURS[colour]);
    // Neighbours that are alike are one rectangle.
    for (let x = 0, end = 1; x < shares.length; x = end++) {
      while (shares[end] === shares[x] && filled[end] === filled[x]) end++;
      if (shares[x] > 0) pen.fillRect(x, y + height * (1 - filled[x] - shares[x]), end - x, height * shares[x]);
    }
    shares.forEach((share, x) => (filled[x] += share));
  });

  pen.globalAlpha = 1;
  const label = threads.label(thread);
  const labelEnd = margin + 22 + Math.min(pen.measureText(label).width, surface.width / 3);
  pen.fillStyle = pen.strokeStyle = surface.colour("text");
  pen.lineWidth = 2;
  for (const [i, left, right] of wide) {
    const text = lane.wait[i] >= 0 ? threads.reason(lane.wait[i]) : names[lane.state[i]];
    surface.write(text, Math.max(left, labelEnd) + 4, y + height / 2, right - Math.max(left, labelEnd) - 7);
    if (state.wait >= 0 && lane.wait[i] === state.wait) pen.strokeRect(left, y, Math.max(right - left, 1), height);
  }
  pen.globalAlpha = 0.85;
  pen.fillStyle = surface.colour("panel");
  pen.fillRect(margin + 10, y + height / 2 - 6.5, labelEnd - margin - 12, 13);
  pen.globalAlpha = 1;
  pen.fillStyle = pen.strokeStyle = surface.colour(thread === state.thread ? "accent" : "text");
  surface.write(label, margin + 14, y + height / 2, labelEnd - margin - 21);
  pen.lineWidth = 1;
  if (thread === state.thread) pen.strokeRect(margin - 1.5, y - 0.5, surface.width - 2 * margin + 3, height + 1);
}
