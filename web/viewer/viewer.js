// The selection and the search, and how every part of the page follows them.

import { frameColour, programColour } from "viewer/colours.js";
import { byId, element, swatch } from "viewer/dom.js";
import { Flame } from "viewer/flame.js";
import { amount, counted, matcher, moment, percent } from "viewer/format.js";
import { layOut } from "viewer/layout.js";
import { offCpu } from "viewer/recording.js";
import { Stacks } from "viewer/stacks.js";
import { describeProcess, explainEmptiness, showFigures, showFindings } from "viewer/summary.js";
import { FunctionTable } from "viewer/table.js";
import { Timeline } from "viewer/timeline.js";
/** @import { Recording } from "viewer/recording.js" */

const PROGRAMS_IN_LEGEND = 6;

/**
 * Numbers the programs by their CPU time, the most first.
 * @param {Recording} recording
 */
function rankPrograms({ processes }) {
  /** @type {Map<string, number>} */
  const cpu = new Map();
  processes.name.forEach((name, id) => processes.shown[id] && cpu.set(name, (cpu.get(name) ?? 0) + processes.cpu[id]));
  return new Map([...cpu].sort((a, b) => b[1] - a[1]).map(([name], rank) => [name, rank]));
}

export class Viewer {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.withDescendants = true;
    this.isInverted = false;
    this.searchBox = /** @type {HTMLInputElement} */ (byId("search"));
    this.layout = layOut(recording);
    this.stacks = new Stacks(recording);
    this.timeline = new Timeline(recording, this.layout, rankPrograms(recording), this);
    this.flame = new Flame(this.stacks);
    this.table = new FunctionTable(this.stacks, (name) => this.find(name));
    byId("call-key").hidden = recording.calls.start.length === 0;
    showFigures(recording);
    showFindings(recording, this);
    if (!recording.summary.isClock) byId("on-cpu").textContent = recording.summary.event;
    byId("metric").hidden = !recording.waits;
    this.setMetric(Boolean(recording.waits?.isFirst));
  }

  /** @param {boolean} isOffCpu */
  setMetric(isOffCpu) {
    const { recording } = this.timeline;
    const shown = isOffCpu && recording.waits ? offCpu(recording) : recording;
    if (shown !== this.recording) this.stacks = this.flame.stacks = this.table.stacks = new Stacks((this.recording = shown));
    byId("on-cpu").ariaPressed = String(shown === recording);
    byId("off-cpu").ariaPressed = String(shown !== recording);
    // Every wait ends in the scheduler.
    this.table.order = shown === recording ? "self" : "total";
    this.flame.matches = undefined;
    this.update();
    if (this.searchBox.value) this.search();
    this.recolour();
  }

  recolour() {
    const programs = [...this.timeline.ranks].slice(0, PROGRAMS_IN_LEGEND);
    byId("programs").replaceChildren(...programs.map(([name, rank]) => element("span", swatch(programColour(rank)), name)));
    const kinds = ["user", "inlined", "kernel", "jit", "incomplete"].filter((kind) => this.recording.labels.kind.includes(kind));
    byId("kinds").replaceChildren(...kinds.map((kind) => element("span", swatch(frameColour(kind)), kind === "jit" ? "jit or interpreted" : kind)));
    this.table.draw();
    this.timeline.surface.redraw();
    this.flame.surface.redraw();
  }

  /** @param {number} id Or 0 for all. */
  selectProcess(id) {
    this.timeline.process = id;
    this.update();
  }

  /** @param {number[] | undefined} range */
  selectRange(range) {
    this.timeline.range = range;
    this.update();
  }

  /** @param {boolean} withDescendants */
  setReach(withDescendants) {
    this.withDescendants = withDescendants;
    this.update();
  }

  clear() {
    this.timeline.range = undefined;
    this.selectProcess(0);
  }

  /** @param {number} id */
  goToProcess(id) {
    if (!this.recording.processes.shown[id]) return;
    this.timeline.reveal(id);
    this.selectProcess(id);
  }

  /** @param {number[]} range */
  goToRange([from, to]) {
    this.timeline.show(from - (to - from) / 2, to + (to - from) / 2);
    this.selectRange([from, to]);
  }

  invert() {
    this.isInverted = !this.isInverted;
    byId("invert").ariaPressed = String(this.isInverted);
    this.showFlame();
  }

  showFlame() {
    this.flame.show(this.isInverted ? this.stacks.fromLeaves() : this.stacks.fromRoot());
  }

  /** @param {number} id */
  membersOf(id) {
    const { parent, shown } = this.recording.processes;
    const members = new Uint8Array(parent.length);
    members[id] = 1;
    for (let each = id + 1; this.withDescendants && each < parent.length; each++) {
      members[each] = shown[each] & members[this.layout.parent[each]];
    }
    return members;
  }

  update() {
    const { recording, timeline, stacks } = this;
    const { process: id, range } = timeline;
    const members = (timeline.members = id ? this.membersOf(id) : undefined);
    stacks.select(members, range?.[0] ?? 0, range?.[1] ?? Infinity);
    this.showFlame();

    const hasChildren = id > 0 && this.layout.children[id].length > 0;
    const who = id ? ` of ${recording.processes.label[id]}${hasChildren && this.withDescendants ? " and below" : ""}` : "";
    const when = range?.map((time) => moment(time, (range[1] - range[0]) / 100 || 1)).join(" to ");
    const events = recording.summary.isClock ? "" : ` (${amount(stacks.total[0], recording.summary)})`;
    byId("selected").textContent = `${counted(stacks.samples, recording.summary.isOffCpu ? "wait" : "sample")}${events}${who}${when ? `, from ${when}` : ""}`;
    byId("nothing").hidden = stacks.samples > 0;
    byId("nothing").textContent = explainEmptiness(recording);

    byId("about-title").textContent = id ? recording.processes.name[id] : "Findings";
    byId("details").replaceChildren(...(members ? describeProcess(recording, id, members, this) : []));
    byId("findings").hidden = id > 0;
    byId("reach").hidden = !hasChildren;
    byId("alone").ariaPressed = String(!this.withDescendants);
    byId("below").ariaPressed = String(this.withDescendants);
    byId("clear").hidden = !id && !range;
    this.showMatches();
  }

  /** @param {string} name Searches for just that, or if that is the search, for nothing. */
  find(name) {
    const exact = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
    this.searchBox.value = this.searchBox.value === exact ? "" : exact;
    this.search();
  }

  search() {
    const { labels, processes, calls } = this.recording;
    const text = this.searchBox.value.trim();
    const matches = matcher(text);
    const hasMatch = (/** @type {number} */ id) => matches(processes.name[id]) || matches(processes.command[id]);
    const found = text ? Uint8Array.from(processes.shown, (isShown, id) => Number(isShown && hasMatch(id))) : undefined;
    calls.process.forEach((id, call) => {
      if (found && id && !found[id]) found[id] = Number(matches(calls.probe[call]) || matches(calls.items[call]));
    });
    const named = text ? Uint8Array.from(labels.name, (name, label) => Number(label > 0 && matches(name))) : undefined;
    // A search for a function leaves the processes as they are, and the other way round.
    this.timeline.matches = found?.includes(1) ? found : undefined;
    this.flame.matches = named?.includes(1) ? named : undefined;
    this.showMatches();
  }

  showMatches() {
    const { timeline, flame, stacks } = this;
    const parts = [];
    if (timeline.matches) parts.push(counted(timeline.matches.reduce((sum, each) => sum + each), "process", "processes"));
    if (flame.matches) {
      const within = stacks.within(flame.matches);
      parts.push(`${amount(within, this.recording.summary)}, ${percent(within, stacks.total[0])}`);
    }
    byId("matches").textContent = this.searchBox.value.trim() && (parts.join("; ") || "nothing matches");
    const { kind } = this.recording.labels;
    this.table.update(flame.matches?.some((is, label) => is && kind[label] !== "program") ? flame.matches : undefined);
    timeline.surface.redraw();
    flame.surface.redraw();
  }

  /** @param {number} direction 1 or -1. */
  nextMatch(direction) {
    const { matches, process } = this.timeline;
    for (let step = 1; matches && step <= matches.length; step++) {
      const id = (process + direction * step + matches.length) % matches.length;
      if (matches[id]) return this.goToProcess(id);
    }
  }

  /** @param {"parent" | "child" | "previous" | "next"} relative */
  step(relative) {
    const { children, parent } = this.layout;
    const id = this.timeline.process;
    const siblings = children[parent[id]];
    const sibling = siblings[siblings.indexOf(id) + (relative === "next" ? 1 : -1)];
    this.goToProcess((relative === "child" || !id ? children[id][0] : relative === "parent" ? parent[id] : sibling) ?? 0);
  }

  zoomToSelection() {
    if (this.timeline.range) this.goToRange(this.timeline.range);
    else this.timeline.zoomTo(this.timeline.process);
  }

  /** Undoes the most local thing that has been done. */
  back() {
    if (this.searchBox.value) {
      this.searchBox.value = "";
      this.search();
    } else if (this.flame.zoomed.parent) {
      this.showFlame();
    } else {
      this.clear();
    }
  }
}
