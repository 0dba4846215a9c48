// The timeline: what part of it is in view, and where each process and thread is.

import { firstIndex } from "common/data.js";
import { byId } from "common/dom.js";
import { Surface } from "common/surface.js";
import { headHeight } from "viewer/timeline_head.js";
import { paintTimeline } from "viewer/timeline_paint.js";
/** @import { Viewer } from "viewer/viewer.js" */

const MARGIN = 8;
/** The room for the names of threads, while any have lanes. */
const GUTTER = 170;
const SHORTEST_VIEW = 2000;
/** The pointer may miss by this many pixels, and move by as many in a click. */
export const SLACK = 3;

export class Timeline {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    const { recording, layout } = viewer;
    const { processes, calls, summary } = recording;
    this.viewer = viewer;
    this.recording = recording;
    this.layout = layout;
    this.from = summary.start;
    this.to = summary.end;
    /** @type {number[]} From the top: a row of the layout, or negated, a thread. */
    this.lines = [];
    this.lineOfRow = new Int32Array(layout.rows.length);
    /** @type {number[]} The rows of the metric in which the chosen function is on the stack. */
    this.ran = [];

    /** @type {Map<string, number>} */
    const cpu = new Map();
    processes.name.forEach(
      (name, id) => processes.shown[id] && cpu.set(name, (cpu.get(name) ?? 0) + processes.cpu[id]),
    );
    /** The programs by their CPU time, the most first. */
    this.ranks = new Map([...cpu].sort((a, b) => b[1] - a[1]).map(([name], rank) => [name, rank]));
    this.onPath = new Set(recording.build?.onPath);
    this.steps = this.byRow(recording.path.process);
    this.calls = this.byRow(calls.process);
    /** Calls overlap. This is the latest end of each and of those before it in its row. */
    this.callReach = calls.start.map((start, call) => start + Math.max(0, calls.duration[call]));
    for (const row of this.calls) {
      for (let i = 1; i < row.length; i++)
        this.callReach[row[i]] = Math.max(this.callReach[row[i]], this.callReach[row[i - 1]]);
    }
    this.failures = layout.rows.map((row) => row.filter((id) => processes.failed[id]));
    this.surface = new Surface(byId("timeline"), (pen) => paintTimeline(this, pen));
  }

  /**
   * Sorts the items of a table, which is in order of time, into the rows of their processes.
   * @param {number[]} processes
   */
  byRow(processes) {
    /** @type {number[][]} */
    const rows = this.layout.rows.map(() => []);
    const { shown } = this.recording.processes;
    processes.forEach((id, index) => shown[id] && rows[this.layout.row[id]].push(index));
    return rows;
  }

  /** Puts the threads of each open process below its row. */
  arrange() {
    const { state, threads } = this.viewer;
    const opened = this.byRow(state.open);
    this.lines = [];
    opened.forEach((indexes, row) => {
      this.lineOfRow[row] = this.lines.push(row) - 1;
      for (const thread of indexes.flatMap((index) => threads.of(state.open[index]))) this.lines.push(-thread);
    });
    this.surface.setContentHeight(this.contentHeight);
  }

  /** @param {number} id Whether its lanes would say more than its bar does. */
  invitesOpening(id) {
    return this.recording.processes.threads[id] > 1 || this.recording.waits.isRecorded;
  }

  get head() {
    return headHeight(this);
  }

  /** Rows get thinner to fit, as long as their labels can be read. */
  get rowHeight() {
    const room = (this.surface.height - this.head - MARGIN) / this.lines.length;
    return Math.max(16, Math.min(26, Math.floor(room)));
  }

  get contentHeight() {
    return this.head + this.lines.length * this.rowHeight + MARGIN;
  }

  /** Where the time in view begins. */
  get left() {
    return this.lines.length > this.layout.rows.length ? Math.round(Math.min(GUTTER, this.surface.width / 4)) : MARGIN;
  }

  /** Pixels for each nanosecond. */
  get scale() {
    return (this.surface.width - this.left - MARGIN) / (this.to - this.from);
  }

  /** @param {number} time */
  x(time) {
    return this.left + (time - this.from) * this.scale;
  }

  /** @param {number} x */
  time(x) {
    return this.from + (x - this.left) / this.scale;
  }

  /** @param {number} line */
  top(line) {
    return this.head + line * this.rowHeight - this.surface.scrolled;
  }

  /** @param {number} row */
  y(row) {
    return this.top(this.lineOfRow[row]);
  }

  /** @param {number[]} view From and to, or empty for everything. */
  setView(view) {
    const { start, end } = this.recording.summary;
    [this.from, this.to] = view.length > 0 ? view : [start, end];
  }

  /**
   * The nearest view that is within the recording, as the state keeps it.
   * @param {number} from
   * @param {number} to
   */
  fit(from, to) {
    const { start, end } = this.recording.summary;
    const span = Math.round(Math.max(to - from, SHORTEST_VIEW));
    const first = Math.round(Math.max(start, Math.min((from + to - span) / 2, end - span)));
    return span < end - start ? [first, first + span] : [];
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    this.viewer.change({ view: this.fit(from, to) }, "view");
  }

  /** @param {number} factor */
  zoom(factor, around = (this.from + this.to) / 2) {
    this.show(around + (this.from - around) / factor, around + (this.to - around) / factor);
  }

  /** @param {number} pixels */
  pan(pixels) {
    this.show(this.from + pixels / this.scale, this.to + pixels / this.scale);
  }

  /** @param {number} id Or 0 for everything. */
  zoomTo(id) {
    const [start, end] = [this.recording.processes.start[id], this.layout.reach[id]];
    this.viewer.change({ view: id ? this.fit(start - (end - start) / 20, end + (end - start) / 20) : [] });
  }

  /**
   * A view in which a stretch of time can be seen: this one, if it will do.
   * @param {number} start
   * @param {number} end
   */
  viewWith(start, end) {
    const width = (end - start) * this.scale;
    if (end >= this.from && start <= this.to && width >= SLACK) return this.viewer.state.view;
    const half = width < SLACK ? 15 * (end - start) : (this.to - this.from) / 2;
    return this.fit(start - half, start + half);
  }

  /**
   * The same, but it zooms out if the stretch would not fit.
   * @param {number} start
   * @param {number} end
   */
  viewAround(start, end) {
    return end - start > this.to - this.from
      ? this.fit(start - (end - start), end + (end - start))
      : this.viewWith(start, end);
  }

  /**
   * @param {number} process
   * @param {number} thread Or 0.
   */
  scrollTo(process, thread) {
    const lane = thread ? this.lines.indexOf(-thread) : -1;
    const line = lane < 0 ? this.lineOfRow[this.layout.row[process]] : lane;
    if (this.top(line) >= this.head && this.top(line + 1) <= this.surface.height) return;
    this.surface.scrollTo(line * this.rowHeight - (this.surface.height - this.head) / 3);
  }

  /**
   * What is under the pointer. Each member is 0 or -1 if there is none, as in the state.
   * @param {MouseEvent} event
   */
  at({ offsetX, offsetY }) {
    const { processes, calls, threads } = this.recording;
    const line = offsetY < this.head ? -1 : Math.floor((offsetY - this.head + this.surface.scrolled) / this.rowHeight);
    const [number, time, slack] = [this.lines[line], this.time(offsetX), SLACK / this.scale];
    if (number < 0) {
      const lane = this.viewer.threads.lane(-number);
      const stretch = firstIndex(lane.end.length, (i) => lane.end[i] > time);
      const isOver = time >= this.from && lane.start[stretch] <= time;
      return {
        process: threads.process[-number],
        thread: -number,
        stretch: isOver ? stretch : -1,
        wait: isOver ? lane.wait[stretch] : -1,
        call: -1,
      };
    }

    const row = (time >= this.from - slack && this.layout.rows[number]) || [];
    const next = firstIndex(row.length, (i) => processes.start[row[i]] > time);
    const process =
      time - processes.end[row[next - 1]] <= slack
        ? row[next - 1]
        : processes.start[row[next]] - time <= slack
          ? row[next]
          : 0;
    // Calls are at the top of a bar, and the innermost is the last.
    const marks = offsetY - this.top(line) < this.rowHeight / 2 ? (this.calls[number] ?? []) : [];
    const after = firstIndex(marks.length, (i) => calls.start[marks[i]] > time + slack);
    const near = marks.slice(
      firstIndex(after, (i) => this.callReach[marks[i]] + slack >= time),
      after,
    );
    const call = near.findLast((each) => calls.start[each] + Math.max(0, calls.duration[each]) + slack >= time) ?? -1;
    return { process, thread: 0, stretch: -1, wait: -1, call };
  }
}
