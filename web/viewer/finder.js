// The search box: which processes, threads and functions match, and how much they come to.

import { byId } from "common/dom.js";
import { counted, percent } from "common/format.js";
import { Search } from "common/search.js";
import { BuildGraph } from "viewer/build_graph.js";
import { amount } from "viewer/metrics.js";
/** @import { Viewer } from "viewer/viewer.js" */

/**
 * A member is there only if something matches, so that a search for a function leaves the processes
 * as they are, and the other way round.
 * @typedef {{processes?: Uint8Array, threads?: Uint8Array, functions?: Uint8Array, note?: string}} Found
 */

/** @param {Uint8Array} flags */
function ifAny(flags) {
  return flags.includes(1) ? flags : undefined;
}

/** @param {Uint8Array} flags */
function sum(flags) {
  return flags.reduce((total, each) => total + each, 0);
}

export class Finder {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    const { processes, threads, functions, steps, descriptions } = viewer.recording;
    this.viewer = viewer;
    this.box = /** @type {HTMLInputElement} */ (byId("search"));
    this.box.addEventListener("input", () => viewer.change({ search: this.box.value }, "search"));
    /** @type {Promise<void>} */
    this.finished = Promise.resolve();
    this.search = new Search(() => ({
      names: descriptions.name,
      labels: descriptions.label,
      commands: descriptions.command,
      endings: processes.ending.map((ending, id) => (processes.failed[id] ? `${ending}\nfailed` : ending)),
      threads: threads.name.map((_, id) => viewer.threads.ownName(id)),
      functions: functions.name,
      files: steps?.files.name.map((_, file) => BuildGraph.of(steps).path(file)) ?? [],
      calls: viewer.panel.calls.texts(),
    }));
  }

  async find() {
    const { viewer } = this;
    const { processes, threads, calls, steps, described } = viewer.recording;
    const text = (this.box.value = viewer.state.search).trim();
    byId("matches").ariaBusy = "true";
    const result = text ? await this.search.find(text) : this.search.cancel();
    if (text && !result) return;
    byId("matches").ariaBusy = "false";
    if (!result) return viewer.showFound({});

    const { matches } = result;
    const own = (/** @type {number} */ id) =>
      matches.names[described[id]] |
      matches.labels[described[id]] |
      matches.commands[described[id]] |
      matches.endings[id];
    const lit = Uint8Array.from(
      processes.shown,
      (isShown, id) => isShown & (own(id) | Number(String(processes.pid[id]) === text)),
    );
    const lanes = Uint8Array.from(
      threads.shown,
      (isShown, id) =>
        isShown & ((viewer.threads.ownName(id) ? matches.threads[id] : 0) | Number(String(threads.tid[id]) === text)),
    );
    lanes.forEach((isMatch, id) => (lit[threads.process[id]] |= isMatch));
    calls.process.forEach((id, call) => (lit[id] |= matches.calls[call] & processes.shown[id]));
    const graph = steps && matches.files.includes(1) ? BuildGraph.of(steps) : undefined;
    for (const id of graph?.usersOf(matches.files) ?? []) lit[id] = 1;
    const note = result.note || (graph?.isCut ? "but this page lacks some steps' files" : "");
    matches.functions[0] = 0;
    viewer.showFound({ processes: ifAny(lit), threads: ifAny(lanes), functions: ifAny(matches.functions), note });
  }

  describe() {
    const { found, stacks, state } = this.viewer;
    const parts = [];
    if (found.processes) parts.push(counted(sum(found.processes), "process", "processes"));
    if (found.threads) parts.push(counted(sum(found.threads), "thread"));
    if (found.functions) {
      const within = stacks
        .outermost((fn) => found.functions?.[fn])
        .reduce((total, node) => total + stacks.plain.total[node], 0);
      parts.push(`${amount(within, stacks.metric)}, ${percent(within, stacks.total)}`);
    }
    byId("matches").textContent =
      state.search.trim() && `${parts.join("; ") || "nothing matches"}${found.note ? `, ${found.note}` : ""}`;
  }

  /**
   * Goes to the next thread that matches, or without any, the next process.
   * @param {number} direction 1 or -1.
   */
  async next(direction) {
    await this.finished;
    const { found, state } = this.viewer;
    const [matches, now] = found.threads ? [found.threads, state.thread] : [found.processes, state.process];
    for (let step = 1; matches && step <= matches.length; step++) {
      const id = (now + direction * step + matches.length) % matches.length;
      if (matches[id]) return found.threads ? this.viewer.goToThread(id) : this.viewer.goToProcess(id);
    }
  }
}
