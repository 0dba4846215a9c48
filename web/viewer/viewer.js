// Holds the state, and brings each part of the page up to date when it changes. The parts only read
// the state, and call `change()`.

import { Address } from "common/address.js";
import { programColour } from "common/colours.js";
import { byId, element, swatch } from "common/dom.js";
import { exactly } from "common/search.js";
import { Details } from "viewer/details.js";
import { Finder } from "viewer/finder.js";
import { FunctionTable } from "viewer/function_table.js";
import { layOut } from "viewer/layout.js";
import { makeMetric } from "viewer/metrics.js";
import { SELECTION, StackPanel } from "viewer/stack_panel.js";
import { Stacks } from "viewer/stacks.js";
import { checked, firstState } from "viewer/state.js";
import { showFigures, showFindings } from "viewer/summary.js";
import { Threads } from "viewer/threads.js";
import { Timeline } from "viewer/timeline.js";
/** @import { Found } from "viewer/finder.js" */
/** @import { Metric } from "viewer/metrics.js" */
/** @import { Recording } from "viewer/recording.js" */
/** @import { State } from "viewer/state.js" */

/** @typedef {(...members: (keyof State)[]) => boolean} Changed Whether any of them has. */

const PROGRAMS_IN_LEGEND = 6;
/** @type {Partial<State>} */
const NOTHING = { process: 0, thread: 0, wait: -1, call: -1 };

export class Viewer {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.layout = layOut(recording);
    this.threads = new Threads(recording);
    this.address = new Address(firstState(recording), (state) => this.apply(state));
    this.state = checked(this.address.read(), recording);
    /** @type {Found} */
    this.found = {};
    /** @type {Map<string, Metric>} */
    this.metrics = new Map();
    /** @type {Uint8Array | undefined} The selected processes, if not all. */
    this.members = undefined;
    this.stacks = this.select();

    showFigures(recording);
    showFindings(recording, this);
    this.timeline = new Timeline(this);
    this.details = new Details(this);
    this.panel = new StackPanel(this);
    this.table = new FunctionTable(this);
    this.finder = new Finder(this);
    this.update(() => true);
  }

  /**
   * @param {Partial<State>} members
   * @param {string} [gesture] As `Address.write()` takes it.
   */
  change(members, gesture) {
    this.apply({ ...this.state, ...members });
    this.address.write(this.state, gesture);
  }

  /** @param {State} state */
  apply(state) {
    const before = this.state;
    this.state = checked(state, this.recording);
    /** @type {Changed} */
    const changed = (...members) => members.some((name) => String(before[name]) !== String(this.state[name]));
    if (changed(...SELECTION)) this.stacks = this.select();
    this.update(changed);
  }

  select() {
    const { recording, state } = this;
    const { process, thread, alone, range, metric, hide } = state;
    const { shown } = recording.processes;
    const members = (this.members = process ? new Uint8Array(shown.length).fill(1, process, process + 1) : undefined);
    for (let id = process + 1; members && !alone && !thread && id < shown.length; id++)
      members[id] = shown[id] & members[this.layout.parent[id]];
    const threads =
      members &&
      Uint8Array.from(recording.threads.process, (own, id) => (thread ? Number(id === thread) : members[own]));
    const rows = this.metrics.get(metric) ?? makeMetric(recording, metric);
    this.metrics.set(metric, rows);
    return new Stacks(recording, rows, { threads, from: range[0] ?? 0, to: range[1] ?? Infinity }, hide.split("_"));
  }

  /** @param {Changed} changed */
  update(changed) {
    const { state, timeline, recording } = this;
    const isRecounted = changed(...SELECTION);
    timeline.setView(state.view);
    if (changed("open")) timeline.arrange();
    byId("lane-key").hidden = state.open.length === 0;
    if (changed("process", "thread") && state.process) timeline.scrollTo(state.process, state.thread);
    if (changed("call") && recording.calls.process[state.call])
      timeline.scrollTo(recording.calls.process[state.call], 0);
    if (isRecounted || changed("function")) timeline.ran = state.function ? this.stacks.rowsOf(state.function) : [];
    timeline.surface.redraw();

    if (changed("process", "alone", "thread", "wait", "call", "open", "range")) this.details.update();
    if (
      isRecounted ||
      changed(
        "tab",
        "invert",
        "fold",
        "zoom",
        "function",
        "callers",
        "callees",
        "call",
        "probe",
        "filter",
        "failed",
        "sort",
      )
    )
      this.panel.update(changed);
    if (isRecounted || changed("order")) this.table.update();
    else if (changed("function")) this.table.grid.reveal();
    if (changed("search")) this.finder.finished = this.finder.find();
    else if (isRecounted) this.finder.describe();
  }

  /** @param {Found} found */
  showFound(found) {
    const hadFunctions = this.found.functions;
    this.found = found;
    this.finder.describe();
    if (hadFunctions || found.functions) this.table.update();
    this.recolour();
  }

  recolour() {
    const programs = [...this.timeline.ranks].slice(0, PROGRAMS_IN_LEGEND);
    byId("programs").replaceChildren(
      ...programs.map(([name, rank]) => element("span", swatch(programColour(rank)), name)),
    );
    this.table.grid.draw();
    this.timeline.surface.redraw();
    this.panel.recolour();
  }

  /** @param {number | undefined} process */
  goToProcess(process = 0) {
    const { shown, start, end } = this.recording.processes;
    if (shown[process])
      this.change({ ...NOTHING, process, view: this.timeline.viewWith(start[process], end[process]) });
  }

  /**
   * @param {number} thread
   * @param {Partial<State>} more
   */
  goToThread(thread, more = {}) {
    const { process, start, end } = this.recording.threads;
    const view = this.timeline.viewWith(start[thread], end[thread]);
    this.change({ ...NOTHING, thread, open: [...this.state.open, process[thread]], view, ...more });
  }

  /** @param {number} wait */
  goToWait(wait) {
    const { thread, time, length } = this.recording.waits;
    this.goToThread(thread[wait], { wait, view: this.timeline.viewAround(time[wait], time[wait] + length[wait]) });
  }

  /**
   * Selects the thread that ended a wait, and the time of the wait: what it did meanwhile is the cause.
   * @param {number} wait
   */
  goToWaker(wait) {
    const { waits, threads } = this.recording;
    const range = [waits.time[wait], waits.time[wait] + waits.length[wait]];
    const more = {
      range,
      view: this.timeline.viewAround(range[0], range[1]),
      metric: this.threads.clock?.name ?? this.state.metric,
      zoom: [],
      tab: "stacks",
    };
    if (threads.shown[waits.wakerThread[wait]]) this.goToThread(waits.wakerThread[wait], more);
  }

  /** @param {number} call */
  goToCall(call) {
    const start = this.recording.calls.start[call];
    const { from, to } = this.timeline;
    this.change({
      call,
      view:
        start >= from && start <= to
          ? this.state.view
          : this.timeline.fit(start - (to - from) / 2, start + (to - from) / 2),
    });
  }

  /** @param {string} probe */
  goToCalls(probe) {
    this.change({ tab: "calls", probe });
  }

  /** @param {number[]} range */
  goToRange([from, to]) {
    this.change({ range: [from, to], view: this.timeline.fit(from - (to - from) / 2, to + (to - from) / 2) });
  }

  /** @param {number} chosen Or 0 for none. */
  chooseFunction(chosen) {
    const wasInGraph = document.activeElement === byId("flame");
    this.change({ function: chosen, callers: [], callees: [], tab: "function" });
    if (wasInGraph) byId("callees").focus();
  }

  /** @param {number} process */
  toggleThreads(process) {
    const { open, process: selected } = this.state;
    if (!open.includes(process)) this.change({ open: [...open, process] });
    else this.change({ open: open.filter((id) => id !== process), ...(selected === process && { thread: 0 }) });
  }

  /** @param {string} name Searches for just that, or if that is the search, for nothing. */
  find(name) {
    const exact = exactly(name);
    this.change({ search: this.state.search === exact ? "" : exact });
  }

  clear() {
    this.change({ ...NOTHING, range: [] });
  }

  zoomToSelection() {
    const { range, wait, process } = this.state;
    const { time, length } = this.recording.waits;
    if (wait >= 0) this.timeline.show(time[wait] - length[wait] / 2, time[wait] + 1.5 * length[wait]);
    else if (range.length > 0) this.goToRange(range);
    else this.timeline.zoomTo(process);
  }

  /** Undoes the most local thing that has been done. */
  back() {
    const { search, tab, zoom, call } = this.state;
    const wasInView = byId("function-view").contains(document.activeElement);
    if (search) this.change({ search: "" });
    else if (this.state.function) this.change({ function: 0, callers: [], callees: [] });
    else if (tab === "stacks" && zoom.length > 0) this.change({ zoom: [] });
    else if (call >= 0) this.change({ call: -1 });
    else this.clear();
    if (wasInView && this.state.tab === "stacks") byId("flame").focus();
  }
}
