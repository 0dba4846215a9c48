// Draws the timeline. Whatever shares a pixel is drawn once, so the cost follows the size of the window
// and not of the recording.

import { programColour } from "common/colours.js";
import { firstIndex } from "common/data.js";
import { paintLane } from "viewer/lane_paint.js";
import { paintHead, RULER, ticks } from "viewer/timeline_head.js";
/** @import { Timeline } from "viewer/timeline.js" */

/** A process that wanted a CPU for less of its life than this is drawn pale. */
const BUSY = 0.25;

/** Of the items of a row that begin within this many pixels, the first and the last are drawn. */
const CELL_PIXELS = 2;

/**
 * Calls `draw` for the items of a row that are in view.
 * @param {Timeline} timeline
 * @param {number[]} row Indexes, in order of start.
 * @param {number[]} start
 * @param {(item: number) => number} end
 * @param {(item: number, x: number, width: number) => void} draw
 */
function eachInView(timeline, row, start, end, draw) {
  const { from, to, scale } = timeline;
  const margin = timeline.x(from);
  let i = Math.max(0, firstIndex(row.length, (at) => start[row[at]] > from) - 1);
  while (i < row.length && start[row[i]] <= to) {
    const left = Math.max(start[row[i]], from);
    const width = (Math.min(end(row[i]), to) - left) * scale;
    if (width >= 0) draw(row[i], margin + (left - from) * scale, width);
    // Of those that begin in the same cell, only the last can reach beyond it.
    const next = left + CELL_PIXELS / scale;
    i = Math.max(i + 1, firstIndex(row.length, (at) => start[row[at]] >= next, i) - 1);
  }
}

/**
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 */
function paintBars(timeline, pen) {
  const { surface, layout, rowHeight, lines, viewer } = timeline;
  const lit = viewer.found.processes ?? viewer.members;
  const { processes, path, calls } = timeline.recording;
  const [ink, text, critical, failed, chain] = ["ink", "text", "path", "failed", "chain"].map((name) =>
    surface.colour(name),
  );
  const height = rowHeight - 2;
  /** @type {string[]} */
  const colours = [];
  const isLit = (/** @type {number} */ id) => lit?.[id] !== 0;

  const first = Math.floor(surface.scrolled / rowHeight);
  for (let line = first; line < lines.length && timeline.top(line) < surface.height; line++) {
    const [row, y] = [lines[line], timeline.top(line)];
    if (row < 0) {
      paintLane(timeline, pen, -row, y);
      continue;
    }
    eachInView(
      timeline,
      layout.rows[row],
      processes.start,
      (id) => processes.end[id],
      (id, x, width) => {
        const rank = timeline.ranks.get(processes.name[id]) ?? 0;
        const isBusy = processes.cpu[id] + processes.runnable[id] > BUSY * (processes.end[id] - processes.start[id]);
        pen.globalAlpha = (isBusy ? 1 : 0.36) * (isLit(id) ? 1 : 0.3);
        pen.fillStyle = colours[rank] ??= programColour(rank);
        pen.fillRect(Math.round(x), y, Math.max(1, Math.round(width > 3 ? width - 1 : width)), height);
        if (timeline.onPath.has(id)) {
          pen.globalAlpha = 1;
          pen.fillStyle = chain;
          pen.fillRect(Math.round(x), y - 1, Math.max(2, width - 1), 3);
        }
        if (width < 20) return;
        pen.globalAlpha = isLit(id) ? 1 : 0.6;
        pen.fillStyle = isBusy && isLit(id) ? ink : text;
        const opener = width > 32 && timeline.invitesOpening(id) ? (viewer.state.open.includes(id) ? "▾ " : "▸ ") : "";
        surface.write(opener + processes.label[id], x + 4, y + height / 2, width - 7);
      },
    );

    pen.fillStyle = critical;
    eachInView(
      timeline,
      timeline.steps[row],
      path.start,
      (step) => path.end[step],
      (step, x, width) => {
        pen.globalAlpha = (isLit(path.process[step]) ? 1 : 0.35) * Math.min(1, 0.3 + width / 2);
        pen.fillRect(x, y + height - 2.5, Math.max(1, width), 3.5);
      },
    );

    pen.globalAlpha = 1;
    pen.fillStyle = text;
    eachInView(
      timeline,
      timeline.calls[row],
      calls.start,
      (call) => timeline.callReach[call],
      (_, x, width) => {
        pen.fillRect(x, y, width, 3);
        pen.fillRect(x - 0.5, y, 1.5, height / 3);
      },
    );

    pen.fillStyle = failed;
    pen.beginPath();
    eachInView(
      timeline,
      timeline.failures[row],
      processes.start,
      (id) => processes.end[id],
      (_, x, width) => {
        const corner = Math.max(x + width, x + 4);
        pen.moveTo(corner, y - 1);
        pen.lineTo(corner - 10, y - 1);
        pen.lineTo(corner, y + 9);
      },
    );
    pen.fill();
  }
}

/**
 * The selected process is outlined, and joined to its parent.
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 */
function paintSelected(timeline, pen) {
  const { layout, rowHeight } = timeline;
  const id = timeline.viewer.state.process;
  const { start, end } = timeline.recording.processes;
  const [left, right] = [start[id], end[id]].map((time) =>
    Math.max(timeline.left - 2, Math.min(timeline.x(time), 1e5)),
  );
  const y = timeline.y(layout.row[id]);
  pen.strokeStyle = timeline.surface.colour("accent");
  pen.lineWidth = 2;
  pen.strokeRect(left, y, Math.max(right - left - 1, 1), rowHeight - 2);
  if (layout.parent[id]) {
    pen.lineWidth = 1;
    pen.stroke(new Path2D(`M${left} ${y}V${timeline.y(layout.row[layout.parent[id]]) + rowHeight - 2}`));
  }
}

/**
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 */
function paintTrigger(timeline, pen) {
  const { surface, recording } = timeline;
  if (recording.trigger === null || recording.trigger < timeline.from) return;
  const x = Math.round(timeline.x(recording.trigger));
  const width = pen.measureText("trigger").width;
  pen.fillStyle = surface.colour("failed");
  pen.fillRect(x - 1, RULER, 2, surface.height);
  pen.fillText("trigger", x > width + 16 ? x - width - 5 : x + 5, RULER + 9);
}

/**
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 */
export function paintTimeline(timeline, pen) {
  const { surface, recording } = timeline;
  const { process, range, call } = timeline.viewer.state;
  if (!(timeline.scale > 0)) return;
  surface.setContentHeight(timeline.contentHeight);
  pen.fillStyle = surface.colour("line");
  for (const time of ticks(timeline).times) pen.fillRect(Math.round(timeline.x(time)), 0, 1, surface.height);

  paintBars(timeline, pen);
  if (process) paintSelected(timeline, pen);
  paintHead(timeline, pen);
  paintTrigger(timeline, pen);

  if (call >= 0 && recording.calls.start[call] >= timeline.from) {
    pen.fillStyle = surface.colour("match");
    pen.fillRect(timeline.x(recording.calls.start[call]) - 1, RULER, 2, surface.height);
  }
  if (range.length > 0) {
    const [left, right] = range.map((time) => Math.max(timeline.left - 1, Math.min(timeline.x(time), surface.width)));
    pen.fillStyle = surface.colour("range");
    pen.fillRect(left, 0, right - left, surface.height);
    pen.fillStyle = surface.colour("accent");
    for (const x of [left, right]) pen.fillRect(x, 0, 1, surface.height);
  }
}
