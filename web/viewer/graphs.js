// The flame graphs of a selection: from the root, from the leaves, and from one function each way.
// A frame merges the nodes that have one function and the same frames above it. The frames grow as
// they are drawn, since a tree of callers is much larger than the tree that it is made from.

import { frameColour } from "common/colours.js";
import { percent } from "common/format.js";
import { amount, figure } from "viewer/metrics.js";
import { FUNCTION_KINDS } from "viewer/stacks.js";
/** @import { Subject } from "common/flame.js" */
/** @import { Stacks, Sums } from "viewer/stacks.js" */
/** @import { Viewer } from "viewer/viewer.js" */

/** @typedef {(node: number, weight: number, add: (node: number, weight: number) => void) => void} Step To the nodes of the next row. */

export class Frame {
  /**
   * @param {Stacks} stacks
   * @param {number} key Its function.
   * @param {Step} step
   */
  constructor(stacks, key, step) {
    this.stacks = stacks;
    this.key = key;
    this.step = step;
    this.total = 0;
    this.isFlat = false;
    /** @type {number[]} Pairs of a node and the weight that it has here. */
    this.parts = [];
    /** @type {Frame[] | undefined} */
    this.made = undefined;
  }

  /**
   * @param {number} node
   * @param {number} weight
   */
  add(node, weight) {
    this.parts.push(node, weight);
    this.total += weight;
  }

  children() {
    if (this.made) return this.made;
    /** @type {Map<number, Frame>} */
    const frames = new Map();
    const add = (/** @type {number} */ node, /** @type {number} */ weight) => {
      const fn = this.stacks.tree.fn[node];
      if (!frames.has(fn)) frames.set(fn, new Frame(this.stacks, fn, this.step));
      frames.get(fn)?.add(node, weight);
    };
    for (let i = 0; i < this.parts.length; i += 2) this.step(this.parts[i], this.parts[i + 1], add);
    return (this.made = [...frames.values()].sort((a, b) => b.total - a.total));
  }

  /** Its commonest line, and the weight of that. */
  commonest() {
    const { files, places } = this.stacks.recording;
    /** @type {Map<string, number>} */
    const weights = new Map();
    for (let i = 0; i < this.parts.length; i += 2) {
      const place = this.stacks.tree.place[this.parts[i]];
      const where = files[places.file[place]] && `${files[places.file[place]]}:${places.line[place]}`;
      weights.set(where, (weights.get(where) ?? 0) + this.parts[i + 1]);
    }
    return [...weights].reduce((most, each) => (each[1] > most[1] ? each : most), ["", 0]);
  }

  get isInlined() {
    const { tree, recording } = this.stacks;
    return this.parts.every((node, i) => i % 2 || recording.places.isInlined[tree.place[node]]);
  }
}

/**
 * @param {Stacks} stacks
 * @param {number} within A function whose callees are wanted, or 0 for everything.
 * @param {boolean} folds
 */
export function downward(stacks, within, folds) {
  const { parent, total } = within || folds ? stacks.sum(within, folds) : stacks.plain;
  const [first, next] = [new Int32Array(parent.length), new Int32Array(parent.length)];
  for (let node = parent.length - 1; node > 0; node--) {
    if (total[node] === 0) continue;
    next[node] = first[parent[node]];
    first[parent[node]] = node;
  }
  const root = new Frame(stacks, 0, (node, _, add) => {
    for (let child = first[node]; child; child = next[child]) add(child, total[child]);
  });
  root.add(0, total[0]);
  return (within && root.children()[0]) || root;
}

/**
 * @param {Stacks} stacks
 * @param {number} from A function whose callers are wanted, or 0 for those of every leaf.
 * @param {boolean} folds
 */
export function upward(stacks, from, folds) {
  /** @type {Sums} */
  const { parent, self } = folds ? stacks.sum(0, true) : stacks.plain;
  const root = new Frame(stacks, from, (node, weight, add) => {
    if (node === 0) self.forEach((own, leaf) => own > 0 && add(leaf, own));
    else if (parent[node] > 0) add(parent[node], weight);
  });
  for (const node of from ? stacks.outermost((fn) => fn === from) : [0]) root.add(node, stacks.plain.total[node]);
  root.isFlat = !from;
  return root;
}

/**
 * How a flame graph names and describes these frames.
 * @param {Viewer} viewer
 * @param {"zoom" | "callers" | "callees"} member Of the state, that has its zoom.
 * @returns {Subject<Frame>}
 */
export function subjectOf(viewer, member) {
  const { name, object, kind } = viewer.recording.functions;
  return {
    name: ({ key }) => name[key],
    colour: (frame) => frameColour(frame.isInlined ? "inlined" : kind[frame.key], name[frame.key]),
    isMatch: ({ key }) => viewer.found.functions && viewer.found.functions[key] === 1,
    zoom: (keys) => viewer.change({ [member]: keys }),
    choose: ({ key }) => FUNCTION_KINDS.includes(kind[key]) && viewer.chooseFunction(key),
    describe(frame) {
      const { key, total, stacks } = frame;
      const [where, weight] = frame.commonest();
      const isDownward = member === "callees" || (member === "zoom" && !viewer.state.invert);
      const self = isDownward ? frame.children().reduce((left, child) => left - child.total, total) : 0;
      return [
        name[key],
        kind[key] === "incomplete" ? "The walk of these stacks did not reach their root." : "",
        object[key] && `${frame.isInlined ? "inlined in " : ""}${object[key]}`,
        where && `${where}${weight < total ? `, its commonest line here, with ${amount(weight, stacks.metric)}` : ""}`,
        `${amount(total, stacks.metric)}, ${percent(total, stacks.total)}${self > 0 ? `; ${figure(self, stacks.metric)} in itself` : ""}`,
      ];
    },
  };
}
