// Adds up the samples of a selection: by node of the call tree, by function, and from the leaves.

import { firstIndex } from "viewer/recording.js";
/** @import { Recording } from "viewer/recording.js" */

/**
 * @typedef {object} Box A frame of the flame graph.
 * @property {number} node One node that it stands for.
 * @property {number} total
 * @property {number} self
 * @property {Box | undefined} parent
 * @property {() => Box[]} children
 *
 * @typedef {object} FunctionRow
 * @property {number} label
 * @property {number} self
 * @property {number} total
 */

/**
 * @param {() => Box[]} make
 * @returns {() => Box[]}
 */
function once(make) {
  /** @type {Box[] | undefined} */
  let made;
  return () => (made ??= make());
}

export class Stacks {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    const { parent } = recording.nodes;
    this.self = new Float64Array(parent.length);
    this.total = new Float64Array(parent.length);
    this.samples = 0;
    /** How many nodes each subtree has, which are next to one another. */
    this.size = new Int32Array(parent.length).fill(1);
    for (let node = parent.length - 1; node > 0; node--) this.size[parent[node]] += this.size[node];
  }

  /**
   * @param {Uint8Array | undefined} members Which processes count, if not all.
   * @param {number} from
   * @param {number} to
   */
  select(members, from, to) {
    const { samples, nodes, summary } = this.recording;
    const { time } = samples;
    this.self.fill(0);
    this.samples = 0;
    // A wait that began earlier may reach into the range, and only that part of it counts.
    for (let i = summary.isOffCpu ? 0 : firstIndex(time.length, (at) => time[at] >= from); time[i] < to; i++) {
      let weight = summary.isClock ? 1 : samples.weight[i];
      if (summary.isOffCpu) weight = Math.round((Math.min(to, time[i] + 1000 * weight) - Math.max(from, time[i])) / 1000);
      if (weight < 0 || (members && !members[samples.process[i]])) continue;
      this.self[samples.node[i]] += weight;
      this.samples++;
    }
    this.total.set(this.self);
    for (let node = this.self.length - 1; node > 0; node--) {
      this.total[nodes.parent[node]] += this.total[node];
    }
  }

  /** @param {number} node */
  kind(node) {
    return this.recording.labels.kind[this.recording.nodes.label[node]];
  }

  /**
   * How much of the selection has a frame with one of these labels.
   * @param {Uint8Array} labels
   */
  within(labels) {
    let sum = 0;
    for (let node = 1; node < this.total.length; node++) {
      if (!labels[this.recording.nodes.label[node]]) continue;
      sum += this.total[node];
      node += this.size[node] - 1;
    }
    return sum;
  }

  /** As in the report, an inlined call counts towards the function that it is in, and a wait towards the kernel's caller. */
  functions() {
    const { label, parent } = this.recording.nodes;
    /** @type {Map<number, FunctionRow & {countedTo: number}>} */
    const rows = new Map();
    const owner = new Int32Array(label.length);
    for (let node = 1; node < label.length; node++) {
      if (this.total[node] === 0) continue;
      const kind = this.kind(node);
      if (kind === "program" || kind === "incomplete") continue;
      const isPartOfCaller = kind === "inlined" || (kind === "kernel" && this.recording.summary.isOffCpu && owner[parent[node]]);
      owner[node] = isPartOfCaller ? owner[parent[node]] : label[node];
      let row = rows.get(owner[node]);
      if (!row) rows.set(owner[node], (row = { label: owner[node], self: 0, total: 0, countedTo: 0 }));
      row.self += this.self[node];
      // A recursive function counts once for each stack.
      if (node >= row.countedTo) {
        row.total += this.total[node];
        row.countedTo = node + this.size[node];
      }
    }
    return [...rows.values()];
  }

  /**
   * @param {Box} [parent]
   * @returns {Box}
   */
  fromRoot(node = 0, parent) {
    const children = once(() => {
      const boxes = [];
      for (let child = node + 1; child < node + this.size[node]; child += this.size[child]) {
        if (this.total[child] > 0) boxes.push(this.fromRoot(child, box));
      }
      return boxes.sort((a, b) => b.total - a.total);
    });
    /** @type {Box} */
    const box = { node, total: this.total[node], self: this.self[node], parent, children };
    return box;
  }

  /** The tree of callers. It is much larger than the call tree, so it grows as it is drawn. */
  fromLeaves() {
    /** @type {number[]} */
    const ends = [];
    this.self.forEach((self, node) => self > 0 && ends.push(node, self));
    return this.gather(0, this.total[0], ends, undefined);
  }

  /**
   * @param {number} node
   * @param {number} total
   * @param {number[]} next Pairs of a node that is the next frame, and the weight that it has here.
   * @param {Box | undefined} parent
   * @returns {Box}
   */
  gather(node, total, next, parent) {
    const { nodes } = this.recording;
    const children = once(() => {
      /** @type {Map<number, {node: number, total: number, next: number[]}>} */
      const groups = new Map();
      for (let i = 0; i < next.length; i += 2) {
        const label = nodes.label[next[i]];
        let group = groups.get(label);
        if (!group) groups.set(label, (group = { node: next[i], total: 0, next: [] }));
        group.total += next[i + 1];
        if (nodes.parent[next[i]] > 0) group.next.push(nodes.parent[next[i]], next[i + 1]);
      }
      return [...groups.values()]
        .sort((a, b) => b.total - a.total)
        .map((group) => this.gather(group.node, group.total, group.next, box));
    });
    /** @type {Box} */
    const box = { node, total, self: parent && !parent.parent ? total : 0, parent, children };
    return box;
  }
}
