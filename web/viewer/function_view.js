// One function: its callers and its callees, each merged, and its lines.

import { byId, element, makeCopy } from "common/dom.js";
import { Flame } from "common/flame.js";
import { percent, printable } from "common/format.js";
import { downward, subjectOf, upward } from "viewer/graphs.js";
import { amount, figure } from "viewer/metrics.js";
/** @import { Frame } from "viewer/graphs.js" */
/** @import { Stacks, Tally } from "viewer/stacks.js" */
/** @import { Viewer } from "viewer/viewer.js" */

/** As many as src/export/page_source.c keeps on each side of a line. */
const CONTEXT_LINES = 2;

/**
 * Without source, the hottest line is first. With it, they are in their own order.
 * @param {Stacks} stacks
 * @param {Tally[]} lines
 * @returns {[string, number][]} Rows of text, each with its line's total.
 */
function listLines({ recording, metric }, lines) {
  const { files, places, source } = recording;
  const widest = lines.reduce((most, { total }) => Math.max(most, figure(total, metric).length), 7);
  const columns = (/** @type {string[]} */ ...cells) => cells.map((cell) => cell.padStart(widest)).join(" ");
  const figures = (/** @type {Tally | undefined} */ line) =>
    columns(...[line?.self, line?.total].map((value) => (value ? figure(value, metric) : "")));
  /** @type {[string, number][]} */
  const rows = [[`${columns("self", "total")}  line`, 0]];
  /** @type {Map<number, Map<number, Tally>>} */
  const byFile = new Map();
  for (const line of lines.sort((a, b) => b.total - a.total)) {
    const file = places.file[line.id];
    byFile.set(file, (byFile.get(file) ?? new Map()).set(places.line[line.id], line));
  }
  for (const [file, own] of byFile) {
    const text = source?.[file] ?? "";
    rows.push([
      files[file]
        ? `${files[file]}${text && typeof text === "string" ? ` (no source: ${text})` : ""}`
        : "(no debug information)",
      0,
    ]);
    if (typeof text === "string") {
      const name = files[file].split("/").pop();
      for (const [number, line] of own)
        rows.push([`${figures(line)}  ${name ? `${name}:${number}` : "?"}`, line.total]);
      continue;
    }
    const near = [...own.keys()].flatMap((number) =>
      Array.from({ length: 2 * CONTEXT_LINES + 1 }, (_, step) => number + step - CONTEXT_LINES),
    );
    const numbers = [...new Set(near)].filter((number) => own.has(number) || number in text).sort((a, b) => a - b);
    numbers.forEach((number, index) => {
      if (index > 0 && number > numbers[index - 1] + 1) rows.push([`${figures(undefined)}     …`, 0]);
      const code = printable((text[number] ?? "").replaceAll("\t", "    "));
      rows.push([`${figures(own.get(number))} ${String(number).padStart(5)}  ${code}`, own.get(number)?.total ?? 0]);
    });
  }
  return rows;
}

export class FunctionView {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.callers = new Flame(byId("callers"), subjectOf(viewer, "callers"));
    this.callees = new Flame(byId("callees"), subjectOf(viewer, "callees"));
    /** @type {Frame[]} */
    this.roots = [];
    makeCopy(byId("copy-lines"), () => `${byId("function-name").textContent}\n${byId("lines").textContent}`);
  }

  update() {
    const { stacks, state, recording } = this.viewer;
    const chosen = state.function;
    this.roots = [upward(stacks, chosen, state.fold), downward(stacks, chosen, state.fold)];
    const [{ total }] = this.roots;
    const lines = stacks.lines(chosen);
    const self = lines.reduce((sum, line) => sum + line.self, 0);
    byId("function-name").textContent = byId("function-name").title = recording.functions.name[chosen];
    byId("function-sum").textContent = total
      ? `${amount(total, stacks.metric)}, ${percent(total, stacks.total)}; ${figure(self, stacks.metric)} in itself`
      : state.hide
        ? "is in none of this selection's frames that are turned on"
        : "is in no stack of this selection";
    const rows = listLines(stacks, lines);
    const most = rows.reduce((best, row) => (row[1] > best[1] ? row : best));
    const spans = rows.map(([text, weight]) => {
      const row = element(weight ? "span" : "span.faint", `${text}\n`);
      row.style.setProperty("--share", `${(100 * weight) / (total || 1)}%`);
      return row;
    });
    byId("lines").replaceChildren(...(total ? spans : []));
    const list = byId("lines");
    const y = (rows.indexOf(most) * list.scrollHeight) / rows.length;
    list.scrollTop = y < list.clientHeight - 40 ? 0 : y - list.clientHeight / 2;
  }

  zoom() {
    this.callers.show(this.roots[0], this.viewer.state.callers);
    this.callees.show(this.roots[1], this.viewer.state.callees);
  }
}
