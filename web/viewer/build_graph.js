// A build's steps and files, from the data of src/export/page_steps.c. That is only
// decoded and indexed when a step is first shown, so read it through BuildGraph.of().

/**
 * @typedef {object} Lists One for each step.
 * @property {number[]} count How long each really is.
 * @property {number} limit No more of each are in the page.
 * @property {number[]} items Those that are, list after list.
 *
 * @typedef {object} Steps Steps, scripts and tools, by their numbers; item 0 stands for none.
 * @property {boolean} isUncertain
 * @property {number[]} process The first of each.
 * @property {string[]} label
 * @property {number[]} role An index in ROLES.
 * @property {number[]} systemInputs
 * @property {number[]} awaiters How many have it in `awaited`.
 * @property {Lists} made Files that it read, and that the build made.
 * @property {Lists} sources The project's other files that it read.
 * @property {Lists} outputs Files.
 * @property {Lists} awaited Steps that it needed, though it has no input from them.
 * @property {Files} files
 *
 * @typedef {object} Files Each is a path as one step left it, or as it was before the build.
 * @property {string[]} folders
 * @property {number[]} folder An index in `folders`.
 * @property {string[]} name
 * @property {number[]} maker A step, or 0.
 * @property {number[]} readers How many steps read it.
 * @property {number[]} isLeft Whether its maker's work was still there at the end.
 *
 * @typedef {"made" | "sources" | "outputs" | "awaited"} ListKind
 */

/** In the order of `enum role`. */
export const ROLES = ["step", "script", "tool"];

/** @type {ListKind[]} */
const FILE_LISTS = ["made", "sources", "outputs"];

/** @type {WeakMap<Steps, BuildGraph>} */
const graphs = new WeakMap();

export class BuildGraph {
  /** @param {Steps} steps */
  static of(steps) {
    const graph = graphs.get(steps) ?? new BuildGraph(steps);
    graphs.set(steps, graph);
    return graph;
  }

  /**
   * @private
   * @param {Steps} steps
   */
  constructor(steps) {
    // These come as differences, each from the one before.
    const lists = [steps.made, steps.sources, steps.outputs, steps.awaited];
    for (const column of [steps.process, steps.files.maker, ...lists.map(({ items }) => items)]) {
      for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
    }
    this.steps = steps;
    this.byProcess = new Map(steps.process.map((process, step) => [process, step]));
    /** @type {Partial<Record<ListKind, Uint32Array>>} */
    this.starts = {};
    /** @type {Partial<Record<ListKind, number[][]>>} */
    this.inverses = {};
  }

  /**
   * The step that a process is part of, or 0.
   * @param {number} process
   * @param {number[]} parents
   */
  stepOf(process, parents) {
    let id = process;
    while (id && !this.byProcess.has(id)) id = parents[id];
    return this.byProcess.get(id) ?? 0;
  }

  /** @param {number} file */
  path(file) {
    const { folders, folder, name } = this.steps.files;
    return folders[folder[file]] + name[file];
  }

  /**
   * The first process of each step that read or made one of some files.
   * @param {Uint8Array} isWanted For each file.
   */
  usersOf(isWanted) {
    const uses = (/** @type {number} */ step) =>
      FILE_LISTS.some((kind) => this.list(kind, step).some((file) => isWanted[file]));
    return this.steps.process.filter((_, step) => uses(step));
  }

  /** Whether the page lacks some of the steps' files. */
  get isCut() {
    return FILE_LISTS.some((kind) => this.steps[kind].count.some((length) => length > this.steps[kind].limit));
  }

  /**
   * As much of a step's list as the page holds.
   * @param {ListKind} kind
   * @param {number} step
   */
  list(kind, step) {
    const { count, limit, items } = this.steps[kind];
    let starts = this.starts[kind];
    if (!starts) {
      starts = this.starts[kind] = new Uint32Array(count.length + 1);
      for (let each = 0; each < count.length; each++) starts[each + 1] = starts[each] + Math.min(count[each], limit);
    }
    return items.slice(starts[step], starts[step + 1]);
  }

  /**
   * The steps that have an item in their lists.
   * @param {ListKind} kind
   * @param {number} item
   */
  holders(kind, item) {
    let inverse = this.inverses[kind];
    if (!inverse) {
      inverse = this.inverses[kind] = [];
      for (let step = 1; step < this.steps.process.length; step++) {
        for (const each of this.list(kind, step)) (inverse[each] ??= []).push(step);
      }
    }
    return inverse[item] ?? [];
  }
}
