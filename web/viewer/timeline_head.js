// Draws what stays at the top of the timeline: the ruler, and graphs of cores, of memory, and of when
// the chosen function ran.

import { firstIndex } from "common/data.js";
import { bytes, moment } from "common/format.js";
import { spread } from "viewer/lane_paint.js";
/** @import { Timeline } from "viewer/timeline.js" */

export const RULER = 20;
const CORES = 40;
const SMALL_GRAPH = 24;
const GAP = 3;

/** A bin of a graph is at least this many pixels, and for cores, this many periods of sampling. */
const BIN_PIXELS = 2;
const BIN_PERIODS = 8;

/** @param {Timeline} timeline */
export function headHeight({ recording, viewer }) {
  return (
    RULER +
    CORES +
    8 +
    (SMALL_GRAPH + GAP) * (Number(recording.memory.time.length > 0) + Number(viewer.state.function > 0))
  );
}

/** @param {Timeline} timeline */
export function ticks({ from, to, scale }) {
  const least = 100 / scale;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((each) => each * power >= least) ?? 10);
  const times = [];
  for (let n = Math.ceil(from / step); n * step <= to; n++) times.push(n * step);
  return { step, times };
}

/**
 * The bins of the graph of cores: their length, and how to find the cores in use in one.
 * @param {Timeline} timeline
 * @returns {[number, (from: number, to: number) => number]}
 */
function coreBins({ recording: { summary, cores }, viewer, scale }) {
  const { clock } = viewer.threads;
  if (!clock) {
    const at = (/** @type {number} */ when) => cores.values[Math.floor((when - cores.start) / cores.interval)] ?? 0;
    return [BIN_PIXELS / scale, at];
  }
  const { time, weight } = clock;
  // Whole periods in a power of two keep the graph still while it pans.
  const length = weight[0] * 2 ** Math.ceil(Math.log2(Math.max(BIN_PERIODS, BIN_PIXELS / scale / weight[0])));
  const before = (/** @type {number} */ when) => firstIndex(time.length, (i) => time[i] >= when);
  return [length || summary.end, (from, to) => ((before(to) - before(from)) * weight[0]) / length];
}

/**
 * The most memory in use between two times.
 * @param {Timeline} timeline
 * @param {number} from
 * @param {number} to
 */
function memoryIn({ recording: { memory } }, from, to) {
  const first = firstIndex(memory.time.length, (i) => memory.time[i] > from);
  let most = memory.bytes[first - 1] ?? 0;
  for (let i = first; memory.time[i] < to; i++) most = Math.max(most, memory.bytes[i]);
  return most;
}

/**
 * The chosen function's weight in each bin of the view, as a share of the greatest.
 * @param {Timeline} timeline
 * @param {number} size Of a bin.
 * @returns {(from: number) => number}
 */
function functionBins({ viewer, ran, from, to }, size) {
  const { time, length, weight, isClock } = viewer.stacks.metric;
  const first = Math.floor(from / size);
  const bins = new Float32Array(Math.ceil((to - from) / size) + 2);
  for (let i = length ? 0 : firstIndex(ran.length, (at) => time[ran[at]] >= first * size); time[ran[i]] < to; i++) {
    const row = ran[i];
    const left = time[row] / size - first;
    if (length) spread(bins, left, left + length[row] / size, weight[row] / length[row]);
    else bins[Math.floor(left)] += isClock ? 1 : weight[row];
  }
  const most = Math.max(...bins) || 1;
  return (start) => {
    const value = bins[Math.round(start / size) - first];
    return value && Math.max(value / most, 0.1);
  };
}

/**
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 * @param {{top: number, height: number, colour: string, label: string, size: number}} graph
 * @param {(from: number, to: number) => number} share Of the height, in one bin.
 */
function paintGraph(timeline, pen, { top, height, colour, label, size }, share) {
  const { surface, from, to } = timeline;
  const [left, right, floor] = [timeline.x(from), timeline.x(to), top + height];
  pen.fillStyle = surface.colour("hover");
  pen.fillRect(left, top, right - left, height);
  pen.beginPath();
  pen.moveTo(left, floor);
  for (let bin = Math.floor(from / size); bin * size < to; bin++) {
    const start = bin * size;
    const y = floor - height * Math.min(1, share(start, start + size));
    pen.lineTo(timeline.x(Math.max(start, from)), y);
    pen.lineTo(timeline.x(Math.min(start + size, to)), y);
  }
  pen.lineTo(right, floor);
  pen.fillStyle = surface.colour(colour);
  pen.globalAlpha = 0.55;
  pen.fill();
  pen.globalAlpha = 1;
  pen.fillStyle = surface.colour("text");
  surface.write(label, left + 6, floor - 9, right - left - 12);
}

/**
 * @param {Timeline} timeline
 * @param {CanvasRenderingContext2D} pen
 */
export function paintHead(timeline, pen) {
  const { surface, recording, viewer } = timeline;
  const { summary, peak, memory, functions } = recording;
  const { step, times } = ticks(timeline);
  pen.fillStyle = surface.colour("panel");
  pen.fillRect(0, 0, surface.width, timeline.head - 2);
  pen.fillStyle = surface.colour("faint");
  for (const time of times) {
    pen.fillRect(Math.round(timeline.x(time)), 6, 1, RULER - 6);
    const [text, x] = [moment(time, step), timeline.x(time) + 5];
    if (x + pen.measureText(text).width < surface.width) pen.fillText(text, x, RULER / 2 + 1);
  }

  const [length, inUse] = coreBins(timeline);
  const cores = {
    top: RULER,
    height: CORES,
    colour: "cores",
    label: `cores in use, of ${+summary.cpus.toFixed(2)}`,
    size: length,
  };
  paintGraph(timeline, pen, cores, (from, to) => inUse(from, to) / summary.cpus);

  const small = { top: RULER + CORES + GAP, height: SMALL_GRAPH, size: BIN_PIXELS / timeline.scale };
  if (memory.time.length > 0) {
    const label = `memory, up to ${bytes(peak.bytes)}${peak.isEstimate ? " at most" : ""}`;
    paintGraph(
      timeline,
      pen,
      { ...small, colour: "memory", label },
      (from, to) => memoryIn(timeline, from, to) / peak.bytes,
    );
    small.top += SMALL_GRAPH + GAP;
  }
  if (viewer.state.function) {
    const label = `${viewer.stacks.metric.rows} in ${functions.name[viewer.state.function]}`;
    paintGraph(timeline, pen, { ...small, colour: "match", label }, functionBins(timeline, small.size));
  }
}
