// The stacks of both recordings as one tree, in which each node has an amount for each.

import { printable } from "common/format.js";
import { growth } from "diff/changes.js";
/** @import { Amounts, Data } from "diff/changes.js" */

/**
 * @typedef {object} Frame A box of the flame graph.
 * @property {number} key Its label.
 * @property {number} total Its width, in which each stack counts for the larger of its two amounts.
 * @property {number} old With its callees.
 * @property {number} new
 * @property {() => Frame[]} children
 */

/** A frame can be read if it has this share of the graph's width. */
const READABLE_SHARE = 0.06;

export class Stacks {
  /** @param {Data} data */
  constructor({ labels, nodes }) {
    this.labels = labels;
    this.nodes = nodes;
    this.names = labels.name.map((name, label) =>
      printable(labels.kind[label] === "incomplete" ? `[incomplete: ${name}]` : name),
    );
    this.firstChild = new Uint32Array(nodes.parent.length);
    this.nextSibling = new Uint32Array(nodes.parent.length);
    for (let node = nodes.parent.length - 1; node > 0; node--) {
      this.nextSibling[node] = this.firstChild[nodes.parent[node]];
      this.firstChild[nodes.parent[node]] = node;
    }
    this.root = this.frame(0);
  }

  /**
   * @param {number} node
   * @returns {Frame}
   */
  frame(node) {
    /** @type {Frame[] | undefined} */
    let children;
    const findChildren = () => {
      const found = [];
      for (let child = this.firstChild[node]; child; child = this.nextSibling[child]) found.push(this.frame(child));
      return found.sort((a, b) => b.total - a.total);
    };
    return {
      key: this.nodes.label[node],
      total: this.nodes.width[node],
      ...this.amounts(node),
      children: () => (children ??= findChildren()),
    };
  }

  /** @param {number} node */
  amounts(node) {
    return { old: this.nodes.old[node], new: this.nodes.new[node] };
  }

  /**
   * Marks the labels that a row of a table stands for. A function may have several, as where it is inlined.
   * @param {string} name
   * @param {"program" | "kernel" | "user"} where
   */
  labelsOf(name, where) {
    const place = (/** @type {string} */ kind) => (kind === "program" || kind === "kernel" ? kind : "user");
    return Uint8Array.from(this.labels.kind, (kind, label) =>
      Number(place(kind) === where && this.labels.name[label] === name),
    );
  }

  /**
   * The nodes that have a marked label and no such caller, so that no stack counts twice.
   * @param {Uint8Array} marked
   */
  outermost(marked) {
    const { parent, label } = this.nodes;
    const isInside = new Uint8Array(parent.length);
    const found = [];
    for (let node = 1; node < parent.length; node++) {
      isInside[node] = isInside[parent[node]] | marked[label[node]];
      if (isInside[node] && !isInside[parent[node]]) found.push(node);
    }
    return found;
  }

  /**
   * @param {number[]} nodes
   * @returns {Amounts}
   */
  sum(nodes) {
    const add = (/** @type {number[]} */ column) => nodes.reduce((sum, node) => sum + column[node], 0);
    return { old: add(this.nodes.old), new: add(this.nodes.new) };
  }

  /**
   * Where the marked frame that changed most is: its depth, and the least zoom at which it can be read.
   * @param {Uint8Array} marked
   */
  locate(marked) {
    const { parent, label, width } = this.nodes;
    const change = (/** @type {number} */ node) => Math.abs(growth(this.amounts(node)));
    const [best = 0] = this.outermost(marked).sort((a, b) => change(b) - change(a) || width[b] - width[a]);
    const path = [];
    for (let node = best; node; node = parent[node]) path.push(node);
    path.reverse();
    const length = [0, ...path].findIndex((node) => width[best] >= READABLE_SHARE * width[node]);
    return { depth: path.length, zoom: path.slice(0, length).map((node) => label[node]) };
  }
}
