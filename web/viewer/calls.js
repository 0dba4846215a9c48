// The table of probed calls, with a column for each of their items.

import { byId, element } from "common/dom.js";
import { count, counted, duration, moment, printable } from "common/format.js";
import { Grid } from "common/grid.js";
import { Search } from "common/search.js";
/** @import { Column } from "common/grid.js" */
/** @import { Calls } from "viewer/recording.js" */
/** @import { Viewer } from "viewer/viewer.js" */

const LARGEST_ERRNO = 4095;
/** With the calls of many probes at once, the rarer items share one column. */
const ITEM_COLUMNS = 12;
/** A string, a number, or a bracket or separator. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[^"{}[\],:]+|./gs;

/**
 * The items of a call, each still as JSON, since a number may have more digits than JavaScript's.
 * @param {string} json
 */
function itemsOf(json) {
  /** @type {Map<string, string>} */
  const items = new Map();
  let [depth, name, value] = [0, "", ""];
  for (const token of json.match(TOKEN) ?? []) {
    if (token === "}" || token === "]") depth--;
    if (depth === 1 && token === ":") {
      name = shown(value);
      value = "";
    } else if (depth > 1 || (depth === 1 && token !== ",")) {
      value += token;
    } else if (name) {
      items.set(name, value);
      name = value = "";
    }
    if (token === "{" || token === "[") depth++;
  }
  return items;
}

/** @param {string} json */
function shown(json) {
  try {
    return json === "null" ? "?" : printable(json.startsWith('"') ? JSON.parse(json) : json);
  } catch {
    return printable(json);
  }
}

/**
 * @typedef {object} Call
 * @property {Map<string, string>} values By item, as text.
 * @property {string} error The errno's name or number, if a call of the kernel failed.
 */

/**
 * @param {Calls} calls
 * @param {number} index
 * @returns {Call}
 */
export function readCall(calls, index) {
  const values = new Map([...itemsOf(calls.items[index])].map(([name, json]) => [name, shown(json)]));
  const result = [...values.keys()].find((name) => /^ret(\/.)?$/.test(name)) ?? "";
  const word =
    /^(syscall|kprobe):/.test(calls.probe[index]) && /^(-\d+|0xf{12}[\da-f]{4})$/.exec(values.get(result) ?? "");
  const errno = word ? -Number(BigInt.asIntN(64, BigInt(word[0]))) : 0;
  const error = errno > 0 && errno <= LARGEST_ERRNO ? calls.errors[errno] || `error ${errno}` : "";
  if (error) values.set(result, `-${errno} ${error}`);
  return { values, error };
}

/**
 * @param {string} text
 * @param {string} kind
 */
function cell(text, kind = "td") {
  const made = element(kind, text);
  made.title = text;
  return made;
}

export class CallTable {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    const { calls } = viewer.recording;
    /** @type {Call[]} */
    this.read = [];
    this.search = new Search(() => ({ calls: this.texts() }));
    /** @type {Grid<number>} */
    this.grid = new Grid(byId("calls"), {
      choose: (call) => viewer.goToCall(call),
      sort: (sort) => viewer.change({ sort }),
    });
    this.grid.isChosen = (call) => call === viewer.state.call;

    this.probe = /** @type {HTMLSelectElement} */ (byId("probe"));
    this.filter = /** @type {HTMLInputElement} */ (byId("filter"));
    for (const name of [...new Set(calls.probe)].sort()) this.probe.add(new Option(name, name));
    this.probe.addEventListener("change", () => viewer.change({ probe: this.probe.value }));
    this.filter.addEventListener("input", () => viewer.change({ filter: this.filter.value }, "filter"));
    byId("failed").addEventListener("click", () => viewer.change({ failed: !viewer.state.failed }));
  }

  /** @param {number} index */
  call(index) {
    return (this.read[index] ??= readCall(this.viewer.recording.calls, index));
  }

  /** What a search looks through for each call, a line for each field. */
  texts() {
    const { calls, processes } = this.viewer.recording;
    return calls.probe.map((probe, index) => {
      return [probe, processes.name[calls.process[index]], ...this.call(index).values.values(), calls.note[index]].join(
        "\n",
      );
    });
  }

  /**
   * @param {number[]} rows
   * @returns {Column<number>[]}
   */
  itemColumns(rows) {
    /** @type {Map<string, {rows: number, letters: number, isNumber: boolean}>} */
    const items = new Map();
    for (const row of rows) {
      for (const [name, text] of this.call(row).values) {
        const item = items.get(name) ?? { rows: 0, letters: name.length + 2, isNumber: true };
        items.set(name, item);
        item.rows++;
        item.letters = Math.max(item.letters, text.length);
        item.isNumber &&= /^(-?\d|\?$)/.test(text);
      }
    }
    const rare = new Set(
      [...items]
        .sort((a, b) => b[1].rows - a[1].rows)
        .slice(ITEM_COLUMNS)
        .map(([name]) => name),
    );
    const text = (/** @type {number} */ row, /** @type {string} */ name) => this.call(row).values.get(name);
    /** @type {Column<number>[]} */
    const columns = [...items]
      .filter(([name]) => !rare.has(name))
      .map(([name, { letters, isNumber }]) => ({
        name,
        isNumber,
        width: 20 + 7.5 * Math.min(letters, 64),
        key(row) {
          const number = /^(0x[\da-f]+|-?\d+)(?= |$)|^-?\d+\.\d+(e.\d+)?$/.exec(text(row, name) ?? "")?.[0];
          return number === undefined ? text(row, name) : number.includes(".") ? Number(number) : BigInt(number);
        },
        cell: (row) => {
          const made = cell(text(row, name) ?? "", "td.code");
          made.classList.toggle("number", isNumber);
          made.classList.toggle("bad", name.startsWith("ret") && this.call(row).error !== "");
          return made;
        },
      }));
    const others = (/** @type {number} */ row) =>
      [...this.call(row).values]
        .filter(([name]) => rare.has(name))
        .map((pair) => pair.join("="))
        .join(" ");
    return rare.size > 0
      ? [...columns, { name: "Other items", width: 320, key: others, cell: (row) => cell(others(row), "td.code") }]
      : columns;
  }

  async update() {
    const { state, recording, stacks } = this.viewer;
    const { calls, processes, threads } = recording;
    const { threads: chosen, from, to } = stacks.selection;
    this.probe.value = state.probe;
    this.filter.value = state.filter;
    byId("failed").ariaPressed = String(state.failed);
    byId("calls").ariaBusy = "true";
    const found = await this.search.find(state.filter.trim());
    if (!found) return;
    byId("calls").ariaBusy = "false";

    const isSelected = (/** @type {number} */ row) =>
      chosen?.[calls.thread[row]] !== 0 &&
      calls.start[row] < to &&
      calls.start[row] + Math.max(0, calls.duration[row]) >= from;
    const selected = [...calls.start.keys()].filter(isSelected);
    const rows = selected.filter(
      (row) =>
        (!state.probe || calls.probe[row] === state.probe) &&
        found.matches.calls[row] &&
        (!state.failed || this.call(row).error),
    );
    const failures = rows.filter((row) => this.call(row).error).length;
    byId("call-count").textContent = [
      `${rows.length < selected.length ? `${count(rows.length)} of ` : ""}${counted(selected.length, "call")}${failures ? `, ${count(failures)} failed` : ""}`,
      found.note,
      calls.leftOut ? `the last ${count(calls.leftOut)} of the recording are not in this page` : "",
    ]
      .filter(Boolean)
      .join("; ");

    /** @type {(name: string, width: number | undefined, text: (row: number) => string) => Column<number>} */
    const plain = (name, width, text) => ({ name, width, key: text, cell: (row) => cell(text(row)) });
    const took = (/** @type {number} */ row) => (calls.duration[row] < 0 ? undefined : calls.duration[row]);
    /** @type {Column<number>[]} */
    const columns = [
      { name: "Time", width: 104, key: (row) => calls.start[row], cell: (row) => cell(moment(calls.start[row], 1000)) },
      {
        name: "Probe",
        width: 170,
        key: (row) => calls.probe[row],
        cell: (row) => cell(calls.probe[row], this.call(row).error ? "td.bad" : "td"),
      },
      ...this.itemColumns(rows),
      {
        name: "Duration",
        width: 96,
        isNumber: true,
        key: took,
        cell: (row) => cell(calls.duration[row] < 0 ? "" : duration(calls.duration[row]), "td.number"),
      },
      plain("Process", 150, (row) => processes.label[calls.process[row]]),
      plain("Thread", 130, (row) => `${threads.name[calls.thread[row]]} ${threads.tid[calls.thread[row]]}`),
    ];
    if (rows.some((row) => calls.note[row])) columns.push(plain("Note", undefined, (row) => calls.note[row]));
    this.grid.show(columns, rows, state.sort);
  }
}
