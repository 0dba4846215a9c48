// Adds up the rows of a metric that are in a selection: by node of the tree, by function and by line.

import { firstIndex } from "common/data.js";
import { reshape } from "viewer/shape.js";
/** @import { Metric } from "viewer/metrics.js" */
/** @import { Recording } from "viewer/recording.js" */
/** @import { Shape } from "viewer/shape.js" */

/**
 * @typedef {object} Selection
 * @property {Uint8Array | undefined} threads Which count, if not all.
 * @property {number} from
 * @property {number} to
 *
 * @typedef {Shape & {self: Float64Array, total: Float64Array}} Sums
 *
 * @typedef {object} Tally Of a function, or of a place in one.
 * @property {number} id
 * @property {number} self
 * @property {number} total Each stack counts once, however often it is there.
 * @property {boolean} isInlined Wherever it was seen.
 */

/** The kinds of frame that are code, unlike a program or a mark. */
export const FUNCTION_KINDS = ["user", "kernel", "jit"];

export class Stacks {
  /**
   * @param {Recording} recording
   * @param {Metric} metric
   * @param {Selection} selection
   * @param {string[]} hidden As `reshape()` takes them.
   */
  constructor(recording, metric, selection, hidden) {
    this.recording = recording;
    this.metric = metric;
    this.tree = metric.tree;
    this.selection = selection;
    this.hidden = hidden;
    this.own = new Float64Array(this.tree.parent.length);
    this.count = 0;
    this.eachRow((row, weight) => {
      this.own[metric.node[row]] += weight;
      this.count++;
    });
    this.plain = this.sum(0, false);
    this.total = this.plain.total[0];
  }

  /** @param {(row: number, weight: number) => void} visit */
  eachRow(visit) {
    const { time, length, thread, weight, isClock } = this.metric;
    const { threads, from, to } = this.selection;
    // A wait that began earlier may reach into the range, and only that part of it counts.
    for (let row = length ? 0 : firstIndex(time.length, (at) => time[at] >= from); time[row] < to; row++) {
      if (threads && !threads[thread[row]]) continue;
      const part = length ? Math.min(to, time[row] + length[row]) - Math.max(from, time[row]) : 1;
      if (part > 0) visit(row, length ? Math.round((weight[row] * part) / length[row]) : isClock ? 1 : weight[row]);
    }
  }

  /**
   * @param {number} within
   * @param {boolean} folds
   * @returns {Sums}
   */
  sum(within, folds) {
    const { parent, home } = reshape(this.recording, this.tree, this.hidden, within, folds);
    const self = new Float64Array(home.length);
    this.own.forEach((weight, node) => home[node] >= 0 && (self[home[node]] += weight));
    const total = self.slice();
    for (let node = total.length - 1; node > 0; node--) {
      if (parent[node] >= 0) total[parent[node]] += total[node];
    }
    return { parent, home, self, total };
  }

  /**
   * The nodes of some functions that have none of them above.
   * @param {(fn: number) => unknown} isWanted
   */
  outermost(isWanted) {
    const { fn, size } = this.tree;
    const nodes = [];
    for (let node = 1; node < fn.length; node++) {
      if (this.plain.total[node] === 0 || !isWanted(fn[node])) continue;
      nodes.push(node);
      node += size[node] - 1;
    }
    return nodes;
  }

  /**
   * @param {(node: number) => number} idOf Or -1 to leave the node out.
   * @param {Float64Array} self
   * @returns {Tally[]}
   */
  tally(idOf, self = this.plain.self) {
    const { total } = this.plain;
    /** @type {Map<number, Tally & {countedTo: number}>} */
    const all = new Map();
    for (let node = 1; node < total.length; node++) {
      const id = total[node] > 0 ? idOf(node) : -1;
      if (id < 0) continue;
      let each = all.get(id);
      if (!each) all.set(id, (each = { id, self: 0, total: 0, isInlined: true, countedTo: 0 }));
      each.self += self[node];
      each.isInlined &&= this.recording.places.isInlined[this.tree.place[node]] === 1;
      if (node < each.countedTo) continue;
      each.total += total[node];
      each.countedTo = node + this.tree.size[node];
    }
    return [...all.values()];
  }

  /**
   * Every wait ends in the scheduler. So as in the report, it is the own time of its site, the program's
   * function that waited or woke. Without one, it is that of the function that entered the kernel.
   */
  selfTimes() {
    const { metric, tree, plain } = this;
    if (!metric.site) return plain.self;
    const { functions, waits } = this.recording;
    /** @type {Map<number, string>} */
    const sites = new Map();
    this.eachRow((row) => sites.set(metric.node[row], waits.sites[metric.site?.[row] ?? 0]));
    const self = new Float64Array(plain.self.length);
    for (const [leaf, site] of sites) {
      let node = leaf;
      while (node > 0 && functions.name[tree.fn[node]] !== site) node = tree.parent[node];
      for (node ||= leaf; functions.kind[tree.fn[node]] === "kernel" && functions.name[tree.fn[node]] !== site;)
        node = tree.parent[node];
      self[plain.home[node]] += this.own[leaf];
    }
    return self;
  }

  functions() {
    const isFunction = this.recording.functions.kind.map((kind) => FUNCTION_KINDS.includes(kind));
    const { fn } = this.tree;
    return this.tally((node) => (isFunction[fn[node]] ? fn[node] : -1), this.selfTimes());
  }

  /**
   * A function's lines, each by the id of one of its places.
   * @param {number} chosen
   */
  lines(chosen) {
    const { file, line } = this.recording.places;
    // Where it is inlined, a line is another place.
    /** @type {Map<string, number>} */
    const firsts = new Map();
    const idOf = (/** @type {number} */ place) => {
      const key = `${file[place]}:${line[place]}`;
      if (!firsts.has(key)) firsts.set(key, place);
      return firsts.get(key) ?? place;
    };
    return this.tally((node) => (this.tree.fn[node] === chosen ? idOf(this.tree.place[node]) : -1), this.selfTimes());
  }

  /**
   * The rows in which a function is on the stack.
   * @param {number} chosen
   */
  rowsOf(chosen) {
    const isBelow = new Uint8Array(this.own.length);
    for (const node of this.outermost((fn) => fn === chosen)) isBelow.fill(1, node, node + this.tree.size[node]);
    /** @type {number[]} */
    const rows = [];
    this.eachRow((row) => isBelow[this.metric.node[row]] && rows.push(row));
    return rows;
  }
}
