// Draws the timeline. Whatever shares a pixel is drawn once, so the cost follows the size of the window
// and not of the recording.

import { programColour } from "viewer/colours.js";
import { moment } from "viewer/format.js";
import { firstIndex } from "viewer/recording.js";
/** @import { Timeline } from "viewer/timeline.js" */

export const MARGIN = 8;
const RULER = 20;
const CORES = 40;
export const HEAD = RULER + CORES + 8;

/** A process that wanted a CPU for less of its life than this is drawn pale. */
const BUSY = 0.25;

/** Of the items of a row that begin within this many pixels, the first and the last are drawn. */
const CELL_PIXELS = 2;

/** A bin of the graph of cores is at least this many pixels, and this many periods of sampling. */
const BIN_PIXELS = 2;
const BIN_PERIODS = 8;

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
  let i = Math.max(0, firstIndex(row.length, (at) => start[row[at]] > from) - 1);
  while (i < row.length && start[row[i]] <= to) {
    const left = Math.max(start[row[i]], from);
    const width = (Math.min(end(row[i]), to) - left) * scale;
    if (width >= 0) draw(row[i], MARGIN + (left - from) * scale, width);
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
  const { surface, layout, members, matches, rowHeight } = timeline;
  const { processes, path, calls } = timeline.recording;
  const [ink, text, critical, failed] = ["ink", "text", "path", "failed"].map((name) => surface.colour(name));
  const height = rowHeight - 2;
  /** @type {string[]} */
  const colours = [];
  const isLit = (/** @type {number} */ id) => (matches ?? members)?.[id] !== 0;

  const first = Math.floor(surface.scrolled / rowHeight);
  for (let row = first; row < layout.rows.length && timeline.y(row) < surface.height; row++) {
    const y = timeline.y(row);
    eachInView(timeline, layout.rows[row], processes.start, (id) => processes.end[id], (id, x, width) => {
      const rank = timeline.ranks.get(processes.name[id]) ?? 0;
      const isBusy = processes.cpu[id] + processes.runnable[id] > BUSY * (processes.end[id] - processes.start[id]);
      pen.globalAlpha = (isBusy ? 1 : 0.36) * (isLit(id) ? 1 : 0.3);
      pen.fillStyle = colours[rank] ??= programColour(rank);
      pen.fillRect(Math.round(x), y, Math.max(1, Math.round(width > 3 ? width - 1 : width)), height);
      if (width < 20) return;
      pen.globalAlpha = isLit(id) ? 1 : 0.45;
      pen.fillStyle = isBusy && isLit(id) ? ink : text;
      surface.write(processes.label[id], x + 4, y + height / 2, width - 7);
    });

    pen.fillStyle = critical;
    eachInView(timeline, timeline.steps[row], path.start, (step) => path.end[step], (step, x, width) => {
      pen.globalAlpha = (isLit(path.process[step]) ? 1 : 0.35) * Math.min(1, 0.3 + width / 2);
      pen.fillRect(x, y + height - 2.5, Math.max(1, width), 3.5);
    });

    pen.globalAlpha = 1;
    pen.fillStyle = text;
    eachInView(timeline, timeline.calls[row], calls.start, (call) => timeline.callReach[call], (_, x, width) => {
      pen.fillRect(x, y, width, 3);
      pen.fillRect(x - 0.5, y, 1.5, height / 3);
    });

    pen.fillStyle = failed;
    pen.beginPath();
    eachInView(timeline, timeline.failures[row], processes.start, (id) => processes.end[id], (_, x, width) => {
      const corner = Math.max(x + width, x + 4);
      pen.moveTo(corner, y - 1);
      pen.lineTo(corner - 10, y - 1);
      pen.lineTo(corner, y + 9);
    });
    pen.fill();
  }
}

/**
 * The selected process is outlined, and joined to its parent.
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 */
function paintSelected(timeline, pen) {
  const { process: id, layout, rowHeight } = timeline;
  const { start, end } = timeline.recording.processes;
  const [left, right] = [start[id], end[id]].map((time) => Math.max(-9, Math.min(timeline.x(time), 1e5)));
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
 * The bins of the graph of cores: their length, and how to find the cores in use in one.
 * @param {Timeline} timeline
 * @returns {[number, (from: number, to: number) => number]}
 */
function coreBins({ recording: { summary, samples, cores }, scale }) {
  const { time, weight } = samples;
  if (!summary.isClock || time.length === 0) {
    const at = (/** @type {number} */ when) => cores.values[Math.floor((when - cores.start) / cores.interval)] ?? 0;
    return [BIN_PIXELS / scale, at];
  }
  // Whole periods in a power of two keep the graph still while it pans.
  const length = weight[0] * 2 ** Math.ceil(Math.log2(Math.max(BIN_PERIODS, BIN_PIXELS / scale / weight[0])));
  const before = (/** @type {number} */ when) => firstIndex(time.length, (i) => time[i] >= when);
  return [length || summary.end, (from, to) => ((before(to) - before(from)) * weight[0]) / length];
}

/**
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 */
function paintCores(timeline, pen) {
  const { surface, from, to } = timeline;
  const { cpus } = timeline.recording.summary;
  const [length, inUse] = coreBins(timeline);
  const floor = RULER + CORES;
  pen.fillStyle = surface.colour("hover");
  pen.fillRect(MARGIN, RULER, surface.width - 2 * MARGIN, CORES);
  pen.beginPath();
  pen.moveTo(MARGIN, floor);
  for (let start = Math.floor(from / length) * length; start < to; start += length) {
    const y = floor - CORES * Math.min(1, inUse(start, start + length) / cpus);
    pen.lineTo(timeline.x(Math.max(start, from)), y);
    pen.lineTo(timeline.x(Math.min(start + length, to)), y);
  }
  pen.lineTo(timeline.x(to), floor);
  pen.fillStyle = surface.colour("cores");
  pen.globalAlpha = 0.6;
  pen.fill();
  pen.globalAlpha = 1;
  pen.fillStyle = surface.colour("text");
  pen.fillText(`cores in use, of ${+cpus.toFixed(2)}`, MARGIN + 6, floor - 9);
}

/**
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 */
function paintTrigger(timeline, pen) {
  const { surface, recording } = timeline;
  if (recording.trigger === null) return;
  const x = Math.round(timeline.x(recording.trigger));
  const width = pen.measureText("trigger").width;
  pen.fillStyle = surface.colour("failed");
  pen.fillRect(x - 1, RULER, 2, surface.height);
  pen.fillText("trigger", x > width + 2 * MARGIN ? x - width - 5 : x + 5, RULER + 9);
}

/** @param {Timeline} timeline */
function ticks({ from, to, scale }) {
  const least = 100 / scale;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((each) => each * power >= least) ?? 10);
  const times = [];
  for (let n = Math.ceil(from / step); n * step <= to; n++) times.push(n * step);
  return { step, times };
}

/**
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 */
export function paintTimeline(timeline, pen) {
  const { surface, range } = timeline;
  if (!(timeline.scale > 0)) return;
  surface.contentHeight = HEAD + timeline.layout.rows.length * timeline.rowHeight + MARGIN;
  const { step, times } = ticks(timeline);
  pen.fillStyle = surface.colour("line");
  for (const time of times) pen.fillRect(Math.round(timeline.x(time)), 0, 1, surface.height);

  paintBars(timeline, pen);
  if (timeline.process) paintSelected(timeline, pen);

  pen.fillStyle = surface.colour("panel");
  pen.fillRect(0, 0, surface.width, HEAD - 2);
  pen.fillStyle = surface.colour("faint");
  for (const time of times) {
    pen.fillRect(Math.round(timeline.x(time)), 6, 1, RULER - 6);
    surface.write(moment(time, step), timeline.x(time) + 5, RULER / 2 + 1, surface.width - timeline.x(time) - 5);
  }
  paintCores(timeline, pen);
  paintTrigger(timeline, pen);

  if (range) {
    const [left, right] = range.map((time) => Math.max(-1, Math.min(timeline.x(time), surface.width)));
    pen.fillStyle = surface.colour("range");
    pen.fillRect(left, 0, right - left, surface.height);
    pen.fillStyle = surface.colour("accent");
    for (const x of [left, right]) pen.fillRect(x, 0, 1, surface.height);
  }
}
