// What the details of a process say of its step: its place in the build, and the files that join it to others.

import { BuildGraph, ROLES } from "viewer/build_graph.js";
import { element } from "common/dom.js";
import { count, counted, duration, percent } from "common/format.js";
import { firstRows } from "viewer/rows.js";
/** @import { Build } from "viewer/build.js" */
/** @import { ListKind, Steps } from "viewer/build_graph.js" */
/** @import { Recording } from "viewer/recording.js" */
/** @import { Guide } from "viewer/rows.js" */

/** @param {string} text */
function remark(text) {
  return element("div.step-remark", text);
}

/**
 * A list's first rows, and a remark if the page does not hold all `total` of them.
 * @param {number[]} items
 * @param {number} total
 * @param {(item: number) => HTMLElement} make
 */
function cutRows(items, total, make, shown = 5) {
  const rows = firstRows(items, make, shown);
  if (total > items.length)
    rows.push(remark(`${count(total - items.length)} of the ${count(total)} are left out, to keep this page small.`));
  return rows;
}

class StepPanel {
  /**
   * @param {Steps} steps
   * @param {number} step
   * @param {Guide} guide
   */
  constructor(steps, step, guide) {
    this.steps = steps;
    this.graph = BuildGraph.of(steps);
    this.step = step;
    this.guide = guide;
  }

  /**
   * @param {string} words
   * @param {{process: number, label: string}} step
   */
  link(words, { process, label }) {
    const made = element("button.step-link", element("span.faint", words && `${words} `), label);
    made.dataset.process = String(process);
    made.addEventListener("click", () => this.guide.goToProcess(process));
    return made;
  }

  /**
   * @param {string} words
   * @param {number} step
   */
  linkTo(words, step) {
    return this.link(words, { process: this.steps.process[step], label: this.steps.label[step] });
  }

  /** @param {number} file */
  findReaders(file) {
    const made = element(
      "button.step-link",
      element("span.faint", `find its ${counted(this.steps.files.readers[file], "reader")}`),
    );
    made.addEventListener("click", () => this.guide.find(this.graph.path(file)));
    return made;
  }

  /**
   * @param {number} file
   * @param {string} note
   * @param {HTMLElement[]} links
   */
  file(file, note, links) {
    const made = element(
      "div.step-file",
      element("div", element("span.step-path", this.graph.path(file)), element("span.faint", note)),
      ...links,
    );
    // It takes the focus when it is the first of those that "more" reveals.
    made.tabIndex = -1;
    return made;
  }

  /**
   * @param {string} name The list's class.
   * @param {string} title
   * @param {number} total
   * @param {HTMLElement[]} rows
   */
  group(name, title, total, rows) {
    return total > 0
      ? [element("h3", `${title} `, element("span", count(total))), element(`div.step-${name}`, ...rows)]
      : [];
  }

  /**
   * @param {ListKind} kind
   * @param {string} title
   * @param {(item: number) => HTMLElement} make
   */
  list(kind, title, make) {
    const total = this.steps[kind].count[this.step];
    return this.group(kind, title, total, cutRows(this.graph.list(kind, this.step), total, make));
  }

  /** @param {Build} build */
  placeOnPath({ chain, floor }) {
    const process = this.steps.process[this.step];
    const isOwn = (/** @type {Build["chain"][number]} */ link) => link.step.process === process;
    const [first, own] = [chain.findIndex(isOwn), chain.filter(isOwn)];
    if (first < 0) return [remark("It is not on the dependency path.")];
    const cost = own.reduce((sum, link) => sum + link.cost, 0);
    const [before, after] = [chain[first - 1], chain[first + own.length]];
    return [
      element(
        "div.step-on-path",
        `It is step ${count(first + 1)} of ${count(chain.length)} on the dependency path, and ${duration(cost)} of it (${percent(cost, floor)}).`,
      ),
      ...(before ? [this.link("previous:", before.step)] : []),
      ...(after ? [this.link("next:", after.step)] : []),
    ];
  }

  outputs() {
    const { readers, isLeft } = this.steps.files;
    return this.list("outputs", "Outputs", (file) => {
      const notes = [readers[file] ? "" : "no other step read it", isLeft[file] ? "" : "later removed or replaced"];
      const links = cutRows(
        this.graph.holders("made", file),
        readers[file],
        (step) => this.linkTo("needed by", step),
        3,
      );
      return this.file(file, notes.filter(Boolean).join("; "), links);
    });
  }

  inputs() {
    const { maker, readers } = this.steps.files;
    const system = this.steps.systemInputs[this.step];
    return [
      ...this.list("made", "Inputs that the build made", (file) =>
        this.file(file, "", [this.linkTo("made by", maker[file])]),
      ),
      ...this.list("sources", "Sources", (file) =>
        this.file(file, "", readers[file] > 1 ? [this.findReaders(file)] : []),
      ),
      ...(system ? [element("p.step-system", `It read ${counted(system, "file")} of the system and its tools.`)] : []),
    ];
  }

  orders() {
    const total = this.steps.awaiters[this.step];
    const awaiters = cutRows(this.graph.holders("awaited", this.step), total, (step) => this.linkTo("", step));
    const parts = [
      ...this.list("awaited", "Also waited for", (step) => this.linkTo("", step)),
      ...this.group("awaiters", "Also held back", total, awaiters),
    ];
    return parts.length > 0 ? [...parts, remark("These orders are inferred: no file above shows them.")] : [];
  }
}

/**
 * @param {Recording} recording
 * @param {number} processId
 * @param {Guide} guide
 * @returns {HTMLElement[]} Nothing if the process is in no step.
 */
export function describeStep({ steps, build, processes }, processId, guide) {
  const step = steps ? BuildGraph.of(steps).stepOf(processId, processes.parent) : 0;
  if (!steps || !step) return [];
  const panel = new StepPanel(steps, step, guide);
  const role = ROLES[steps.role[step]];
  const parts = [
    element(
      "h3",
      `Build ${role} `,
      element("span", role === "step" ? "" : "it runs steps; these files are only its own"),
    ),
    steps.process[step] === processId ? element("div.step-name", steps.label[step]) : panel.linkTo("part of", step),
    ...(build?.hasGraph && role === "step" ? panel.placeOnPath(build) : []),
    ...(steps.isUncertain ? [remark("Events were lost, so files may be missing.")] : []),
    ...panel.outputs(),
    ...panel.inputs(),
    ...panel.orders(),
  ];
  return [element("section.step", ...parts)];
}
