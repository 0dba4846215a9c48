// Draws a thread's lane. Where several states share a pixel, each gets its share of the height.

import { firstIndex } from "common/data.js";
import { CAUSES, describeStretch } from "viewer/lanes.js";
/** @import { Timeline } from "viewer/timeline.js" */

/** @type {Record<string, string>} The style sheet's colour for each cause and kind of wait. Others are "idle". */
const STATE_COLOURS = {
  [CAUSES[0]]: "runnable",
  [CAUSES[2]]: "unsure",
  [CAUSES[3]]: "hover",
  lock: "lock",
  gil: "lock",
  pipe: "io",
  socket: "io",
  disk: "io",
};
const COLOURS = ["running", "runnable", "lock", "io", "unsure", "idle", "hover"];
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
  const [ofCause, ...ofKind] = [CAUSES[lane.cause], ...recording.waits.kinds].map((name) =>
    COLOURS.indexOf(STATE_COLOURS[name] ?? "idle"),
  );
  const bins = COLOURS.map(() => new Float32Array(Math.ceil(surface.width)));
  const margin = timeline.x(from);
  const wide = [];
  for (let i = firstIndex(lane.end.length, (at) => lane.end[at] > from); lane.start[i] < to; i++) {
    const [left, right] = [
      margin + (Math.max(lane.start[i], from) - from) * scale,
      margin + (Math.min(lane.end[i], to) - from) * scale,
    ];
    spread(bins[0], left, right, lane.running[i]);
    spread(
      bins[lane.wait[i] < 0 ? ofCause : ofKind[recording.waits.kind[lane.wait[i]]]],
      left,
      right,
      1 - lane.running[i],
    );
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
  pen.fillStyle = pen.strokeStyle = surface.colour("text");
  pen.lineWidth = 2;
  for (const [i, left, right] of wide) {
    const text = lane.wait[i] >= 0 ? threads.reason(lane.wait[i]) : describeStretch(lane, i);
    surface.write(text, left + 4, y + height / 2, right - left - 7);
    if (state.wait >= 0 && lane.wait[i] === state.wait) pen.strokeRect(left, y, Math.max(right - left, 1), height);
  }
  pen.fillStyle = pen.strokeStyle = surface.colour(thread === state.thread ? "accent" : "text");
  surface.write(threads.label(thread), 6, y + height / 2, margin - 10);
  pen.lineWidth = 1;
  if (thread === state.thread) pen.strokeRect(2.5, y - 0.5, timeline.x(to) - 1, height + 1);
}
