// The page that compares two recordings. All that the user changes goes through `change()`, and into the URL.

import { Address } from "common/address.js";
import { followTheme } from "common/colours.js";
import { readData } from "common/data.js";
import { button, byId, handleKey, makeCopy } from "common/dom.js";
import { count } from "common/format.js";
import { Grid } from "common/grid.js";
import { exactly, Search } from "common/search.js";
import { Graph } from "diff/graph.js";
import { showHeadline } from "diff/headline.js";
import { makeLists } from "diff/lists.js";
import { Stacks } from "diff/stacks.js";
import { describeStep } from "diff/step.js";
/** @import { Found } from "common/search.js" */
/** @import { Data } from "diff/changes.js" */
/** @import { List, Row } from "diff/lists.js" */

/**
 * @typedef {object} State
 * @property {string} list The id of the one that is shown.
 * @property {number} row The index of the one that is chosen, or -1.
 * @property {string} order
 * @property {boolean} quiet Minor rows are hidden.
 * @property {string} search
 * @property {number[]} zoom
 */

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

class Comparison {
  /** @param {Data} data */
  constructor(data) {
    this.data = data;
    this.lists = makeLists(data);
    this.stacks = new Stacks(data);
    /** @type {State} */
    this.state = { list: this.lists[0].id, row: -1, order: "", quiet: false, search: "", zoom: [] };
    this.address = new Address(this.state, (state) => this.restore(state));
    /** @type {{text: string, found?: Found}} The last search that has ended. */
    this.searched = { text: "" };
    /** What the table's rows were last made from. */
    this.listed = "";
    const texts = this.lists.flatMap(({ id, rows }) => [
      [id, rows.map((row) => row.name)],
      [`${id} extra`, rows.map((row) => row.extra)],
    ]);
    this.search = new Search(() => ({ ...Object.fromEntries(texts), frames: this.stacks.names }));
    /** @type {Grid<Row>} */
    this.grid = new Grid(byId("rows"), { choose: (row) => this.choose(row), sort: (order) => this.change({ order }) });
    this.grid.isChosen = (row) => row.index === this.state.row;
    this.graph = new Graph(this.stacks, data.wording.unitNs, {
      zoom: (zoom) => this.change({ zoom }),
      choose: ({ key }) => this.chooseLabel(key),
    });
    this.tabs = this.lists.map(({ id }) =>
      Object.assign(
        button("", () => this.change({ list: id, row: -1, order: "" })),
        { id },
      ),
    );
    byId("lists").append(...this.tabs);
    byId("rows").classList.toggle("times", data.wording.unitNs > 0);
    // The other figures of CPU time are exact, so the graph's may differ from them.
    if (data.wording.areTotalsExact) byId("graph-title").textContent = "Sampled stacks";
    byId("graph-panel").hidden = !data.wording.haveSamples;
  }

  get list() {
    return this.lists.find(({ id }) => id === this.state.list) ?? this.lists[0];
  }

  /**
   * @param {Partial<State>} changes
   * @param {string} [gesture]
   */
  change(changes, gesture) {
    this.state = { ...this.state, ...changes };
    this.address.write(this.state, gesture);
    return this.show();
  }

  /** @param {State} state */
  async restore(state) {
    this.state = state;
    await this.show();
    this.revealRow();
    const marked = this.labelsOf(this.list.id, this.state.row);
    this.graph.reveal(Math.max(this.state.zoom.length, marked ? this.stacks.locate(marked).depth : 0));
  }

  /**
   * The labels of the graph that a row stands for. A step has none, since stacks are merged by program.
   * @param {List["id"]} list
   * @param {number} index
   */
  labelsOf(list, index) {
    const { findings, inKernel } = this.data;
    const name =
      list === "functions"
        ? findings.functions[index]?.function
        : list === "programs"
          ? findings.programs[index]?.program
          : undefined;
    return name === undefined
      ? undefined
      : this.stacks.labelsOf(name, list === "programs" ? "program" : inKernel[index] ? "kernel" : "user");
  }

  /** @param {Row} row Choosing it again lets it go. */
  async choose({ index }) {
    if (index === this.state.row) return this.change({ row: -1 });
    const marked = this.labelsOf(this.list.id, index);
    if (!marked) return this.change({ row: index });
    const { depth, zoom } = this.stacks.locate(marked);
    await this.change({ row: index, zoom });
    this.graph.reveal(depth);
  }

  /** @param {number} label Of a frame. A function that only calls others has no row, so it is searched for. */
  async chooseLabel(label) {
    const { findings, inKernel, labels } = this.data;
    const [name, kind] = [labels.name[label], labels.kind[label]];
    if (kind === "all") return;
    const list = kind === "program" ? "programs" : "functions";
    const row =
      kind === "program"
        ? findings.programs.findIndex((each) => each.program === name)
        : findings.functions.findIndex(
            (each, index) => each.function === name && Boolean(inKernel[index]) === (kind === "kernel"),
          );
    const search = row < 0 ? exactly(this.stacks.names[label]) : "";
    await this.change({ list, row, search, quiet: false, order: list === this.list.id ? this.state.order : "" });
    this.revealRow();
  }

  revealRow() {
    this.grid.moveTo(this.grid.rows.findIndex(this.grid.isChosen));
  }

  async show() {
    if (searchBox.value !== this.state.search) searchBox.value = this.state.search;
    const text = this.state.search.trim();
    if (text !== this.searched.text) {
      byId("list-note").textContent = "Searching…";
      const found = text ? await this.search.find(text) : undefined;
      // A later change shows its own result.
      if (text !== this.state.search.trim() || (text && !found)) return;
      this.searched = { text, found };
    }
    this.showList();
    const { row, zoom } = this.state;
    const chosen = this.labelsOf(this.list.id, row);
    const name = this.list.rows.find(this.grid.isChosen)?.name ?? "";
    this.graph.show(
      zoom,
      chosen ?? this.searched.found?.matches.frames,
      !chosen ? "Matches" : name.length > 60 ? `${name.slice(0, 60)}…` : name,
    );
  }

  /** @param {List} list */
  rowsOf({ id, rows }) {
    const matches = this.searched.found?.matches;
    return rows.filter(
      (row, i) => !(this.state.quiet && row.isMinor) && (!matches || matches[id][i] || matches[`${id} extra`][i]),
    );
  }

  showList() {
    const { list, state, searched } = this;
    const step = list.id === "steps" ? this.data.findings.steps?.[state.row] : undefined;
    byId("step").replaceChildren(...(step ? describeStep(step) : []));
    Object.assign(byId("step"), { hidden: !step, scrollTop: 0 });

    const rows = this.rowsOf(list);
    const listed = JSON.stringify([list.id, state.order, state.quiet, searched.text]);
    if (listed === this.listed) this.grid.draw();
    else this.grid.show(list.columns, rows, state.order);
    this.listed = listed;

    this.lists.forEach((each, i) => {
      Object.assign(this.tabs[i], {
        textContent: `${each.noun}s ${count(this.rowsOf(each).length)}`,
        ariaPressed: String(each === list),
      });
    });
    const hasMinor = list.rows.some((row) => row.isMinor);
    Object.assign(byId("quiet"), {
      textContent: `Hide ${list.minor}`,
      ariaPressed: String(state.quiet),
      hidden: !hasMinor,
    });
    const other = searched.found && rows.length === 0 && this.lists.find((each) => this.rowsOf(each).length > 0);
    const none =
      searched.found && rows.length === 0 && list.rows.length > 0
        ? `No row matches.${other ? ` See ${other.noun}s.` : ""}`
        : "";
    byId("list-note").textContent = [none, searched.found?.note && `Searched ${searched.found.note}.`, list.note]
      .filter(Boolean)
      .join(" ");
  }
}

/** @param {Comparison} page */
function listen(page) {
  const changeTheme = followTheme(() => page.graph.recolour());
  page.graph.recolour();
  const zoomOut = () => page.change({ zoom: [] }).then(() => page.graph.reveal(0));
  byId("theme").addEventListener("click", changeTheme);
  byId("whole").addEventListener("click", zoomOut);
  byId("quiet").addEventListener("click", () => page.change({ quiet: !page.state.quiet }));
  makeCopy(byId("link"), () => page.address.link());
  searchBox.addEventListener("input", () => page.change({ search: searchBox.value, row: -1 }, "search"));

  const escape = () => page.change({ search: "", row: -1, zoom: [] });
  const inSearch = { escape, enter: () => byId("rows").focus() };
  const elsewhere = { escape, "/": () => searchBox.focus(), 0: zoomOut, t: changeTheme };
  document.addEventListener("keydown", (event) => handleKey(event, event.target === searchBox ? inSearch : elsewhere));
}

/** @type {Data | undefined} */
const data = await readData();
if (data) {
  showHeadline(data);
  const page = new Comparison(data);
  listen(page);
  await page.restore(page.address.read());
  // For tests, and the browser's console.
  Object.assign(window, { comparison: page });
}
