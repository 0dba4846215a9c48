// The tree of stacks, and the shapes that it takes when frames are hidden or recursion is folded.

/** @import { Recording } from "viewer/recording.js" */

/**
 * @typedef {object} Tree Each node is followed by all of its descendants. Node 0 is "all".
 * @property {Int32Array} parent
 * @property {Int32Array} place
 * @property {Int32Array} fn Its function.
 * @property {Int32Array} size Of its subtree.
 *
 * @typedef {object} Shape The same nodes, joined in another way.
 * @property {Int32Array} parent An earlier node; -1 for the root and for what is hidden.
 * @property {Int32Array} home The node that gets its samples: itself, or a caller that is shown; or -1.
 */

/**
 * @param {Pick<Recording, "places">} recording
 * @param {number[]} parents Each comes before its children.
 * @param {number[]} places
 * @param {number[][]} columns Lists of nodes, which are given the new numbers.
 * @returns {Tree}
 */
export function makeTree(recording, parents, places, columns) {
  const [parent, place, fn, size, sizes, position, free] = Array.from(
    { length: 7 },
    () => new Int32Array(parents.length),
  );
  for (let node = parents.length - 1; node > 0; node--) sizes[parents[node]] += ++sizes[node];
  size[0] = parents.length;
  free[0] = 1;
  for (let node = 1; node < parents.length; node++) {
    const at = (position[node] = free[parents[node]]);
    free[parents[node]] += sizes[node];
    free[node] = at + 1;
    parent[at] = position[parents[node]];
    place[at] = places[node];
    fn[at] = recording.places.function[places[node]];
    size[at] = sizes[node];
  }
  for (const column of columns) {
    for (let i = 0; i < column.length; i++) column[i] = position[column[i]];
  }
  return { parent, place, fn, size };
}

/**
 * @param {Recording} recording
 * @param {Tree} tree
 * @param {string[]} hidden Kinds of function, or "inlined".
 * @param {number} within A function: only its calls are kept, right below the root. Or 0.
 * @param {boolean} folds A function that is called again, however indirectly, goes where it first was.
 * @returns {Shape}
 */
export function reshape({ functions, places }, tree, hidden, within, folds) {
  const isHidden = places.function.map(
    (fn, place) => hidden.includes(functions.kind[fn]) || (places.isInlined[place] && hidden.includes("inlined")),
  );
  const isMark = functions.kind.map((kind) => kind === "mark");
  const parent = new Int32Array(tree.parent.length).fill(-1);
  const home = parent.slice();
  home[0] = within ? -1 : 0;
  for (let node = 1; node < parent.length; node++) {
    const above = home[tree.parent[node]];
    if (isHidden[tree.place[node]] || (above < 0 && tree.fn[node] !== within)) {
      home[node] = above;
      continue;
    }
    home[node] = node;
    parent[node] = Math.max(above, 0);
    // A mark parts a waiter's stack from its waker's.
    for (let caller = above; folds && caller > 0 && !isMark[tree.fn[caller]]; caller = parent[caller]) {
      if (tree.fn[caller] !== tree.fn[node]) continue;
      parent[node] = parent[caller];
      break;
    }
  }
  return { parent, home };
}
