// The timeline: what part of it is in view, and what the pointer does to it.

import { showTip, Surface } from "viewer/dom.js";
import { bytes, duration, moment } from "viewer/format.js";
import { firstIndex } from "viewer/recording.js";
import { HEAD, MARGIN, paintTimeline } from "viewer/timeline_paint.js";
/** @import { Layout } from "viewer/layout.js" */
/** @import { Recording } from "viewer/recording.js" */

const SHORTEST_VIEW = 2000;
/** The pointer may miss by this many pixels, and move by as many in a click. */
const SLACK = 3;

/**
 * @typedef {object} Listener
 * @property {(process: number) => void} selectProcess
 * @property {(range: number[] | undefined) => void} selectRange
 */

export class Timeline {
  /**
   * @param {Recording} recording
   * @param {Layout} layout
   * @param {Map<string, number>} ranks Of the programs, for their colours.
   * @param {Listener} listener
   */
  constructor(recording, layout, ranks, listener) {
    this.recording = recording;
    this.layout = layout;
    this.ranks = ranks;
    this.listener = listener;
    this.from = recording.summary.start;
    this.to = recording.summary.end;
    this.process = 0;
    /** @type {Uint8Array | undefined} The selected processes, if not all. */
    this.members = undefined;
    /** @type {Uint8Array | undefined} Those that the search has found. */
    this.matches = undefined;
    /** @type {number[] | undefined} */
    this.range = undefined;
    this.steps = this.byRow(recording.path.process);
    this.calls = this.byRow(recording.calls.process);
    /** Calls overlap. This is the latest end of each and of those before it in its row. */
    this.callReach = recording.calls.start.map((start, call) => start + Math.max(0, recording.calls.duration[call]));
    for (const row of this.calls) {
      for (let i = 1; i < row.length; i++) this.callReach[row[i]] = Math.max(this.callReach[row[i]], this.callReach[row[i - 1]]);
    }
    const { failed } = recording.processes;
    this.failures = layout.rows.map((row) => row.filter((id) => failed[id]));
    this.surface = new Surface("timeline", (pen) => paintTimeline(this, pen));

    const { canvas } = this.surface;
    canvas.addEventListener("pointerdown", (event) => event.button === 0 && this.drag(event));
    canvas.addEventListener("pointermove", (event) => showTip(event, event.buttons ? [] : this.describe(event)));
    canvas.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    canvas.addEventListener("dblclick", (event) => this.zoomTo(this.processAt(event)));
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

  /** Rows get thinner to fit, as long as their labels can be read. */
  get rowHeight() {
    const room = (this.surface.height - HEAD - MARGIN) / this.layout.rows.length;
    return Math.max(15, Math.min(26, Math.floor(room)));
  }

  /** Pixels for each nanosecond. */
  get scale() {
    return (this.surface.width - 2 * MARGIN) / (this.to - this.from);
  }

  /** @param {number} time */
  x(time) {
    return MARGIN + (time - this.from) * this.scale;
  }

  /** @param {number} x */
  time(x) {
    return this.from + (x - MARGIN) / this.scale;
  }

  /** @param {number} row */
  y(row) {
    return HEAD + row * this.rowHeight - this.surface.scrolled;
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  show(from, to) {
    const { start, end } = this.recording.summary;
    const span = Math.min(Math.max(to - from, SHORTEST_VIEW), end - start);
    this.from = Math.max(start, Math.min((from + to - span) / 2, end - span));
    this.to = this.from + span;
    this.surface.redraw();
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
    this.show(start - (end - start) / 20, end + (end - start) / 20);
    if (id) this.reveal(id);
  }

  /** @param {number} id */
  reveal(id) {
    const { start, end } = this.recording.processes;
    const width = (end[id] - start[id]) * this.scale;
    if (end[id] < this.from || start[id] > this.to || width < SLACK) {
      const half = width < SLACK ? 15 * (end[id] - start[id]) : (this.to - this.from) / 2;
      this.show(start[id] - half, start[id] + half);
    }
    const y = this.y(this.layout.row[id]);
    if (y < HEAD || y + this.rowHeight > this.surface.height) {
      this.surface.scrollTo(this.layout.row[id] * this.rowHeight - this.surface.height / 3);
    }
  }

  /** @param {MouseEvent} event */
  rowAt({ offsetY }) {
    return offsetY < HEAD ? -1 : Math.floor((offsetY - HEAD + this.surface.scrolled) / this.rowHeight);
  }

  /** @param {MouseEvent} event */
  processAt(event) {
    const { start, end } = this.recording.processes;
    const row = this.layout.rows[this.rowAt(event)] ?? [];
    const time = this.time(event.offsetX);
    const next = firstIndex(row.length, (i) => start[row[i]] > time);
    if (next > 0 && (time - end[row[next - 1]]) * this.scale <= SLACK) return row[next - 1];
    return next < row.length && (start[row[next]] - time) * this.scale <= SLACK ? row[next] : 0;
  }

  /**
   * The innermost call under the pointer, which must be at the top of a bar; or -1.
   * @param {MouseEvent} event
   */
  callAt(event) {
    const { start, duration: length } = this.recording.calls;
    const number = this.rowAt(event);
    const row = event.offsetY - this.y(number) < this.rowHeight / 2 ? (this.calls[number] ?? []) : [];
    const time = this.time(event.offsetX);
    const slack = SLACK / this.scale;
    const after = firstIndex(row.length, (i) => start[row[i]] > time + slack);
    const near = row.slice(firstIndex(after, (i) => this.callReach[row[i]] + slack >= time), after);
    return near.findLast((call) => start[call] + Math.max(0, length[call]) + slack >= time) ?? -1;
  }

  /** @param {MouseEvent} event */
  describe(event) {
    const { processes, calls } = this.recording;
    const [id, call] = [this.processAt(event), this.callAt(event)];
    this.surface.canvas.style.cursor = event.offsetY < HEAD ? "col-resize" : id ? "pointer" : "grab";
    if (call >= 0) {
      const took = calls.duration[call] < 0 ? "" : `, for ${duration(calls.duration[call])}`;
      return [calls.probe[call], calls.items[call], `at ${moment(calls.start[call], 1000)}${took}`, calls.note[call]];
    }
    if (event.offsetY < HEAD) return [moment(this.time(event.offsetX), 1 / this.scale), "Drag to select a time range."];
    if (!id) return [];
    const wall = duration(processes.end[id] - processes.start[id]);
    return [
      processes.label[id],
      processes.command[id],
      `${wall}, ${duration(processes.cpu[id])} of CPU${processes.memory[id] ? `, ${bytes(processes.memory[id])}` : ""}; ${processes.ending[id]}`,
    ];
  }

  /** @param {WheelEvent} event */
  wheel(event) {
    event.preventDefault();
    const { surface } = this;
    if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.pan(event.deltaX || event.deltaY);
    } else if (event.ctrlKey || event.metaKey || event.offsetY < HEAD || surface.overflow === 0) {
      this.zoom(Math.exp(-Math.max(-100, Math.min(event.deltaY, 100)) / 250), this.time(event.offsetX));
    } else {
      surface.scrollTo(surface.scrolled + event.deltaY);
    }
  }

  /** @param {PointerEvent} down */
  drag(down) {
    const { canvas } = this.surface;
    const { offsetX, offsetY } = down;
    const clicked = this.processAt(down);
    const [anchor, scrolled] = [this.time(offsetX), this.surface.scrolled];
    const ended = new AbortController();
    let hasMoved = false;
    canvas.setPointerCapture(down.pointerId);

    const move = (/** @type {PointerEvent} */ event) => {
      hasMoved ||= Math.hypot(event.offsetX - offsetX, event.offsetY - offsetY) > SLACK;
      if (hasMoved && offsetY < HEAD) {
        const held = (/** @type {number} */ time) => Math.round(Math.max(this.from, Math.min(time, this.to)));
        this.listener.selectRange([held(anchor), held(this.time(event.offsetX))].sort((a, b) => a - b));
      } else if (hasMoved) {
        this.pan(this.x(anchor) - event.offsetX);
        this.surface.scrollTo(scrolled + offsetY - event.offsetY);
      }
    };
    const finish = () => {
      ended.abort();
      if (hasMoved) return;
      if (offsetY < HEAD) this.listener.selectRange(undefined);
      else this.listener.selectProcess(clicked);
    };
    canvas.addEventListener("pointermove", move, ended);
    canvas.addEventListener("lostpointercapture", finish, ended);
  }
}
