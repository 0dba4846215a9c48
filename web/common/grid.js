// A sortable table of any length. Only the rows in view exist as elements.

import { element, handleKey } from "common/dom.js";

/** In pixels, as in the style sheet. */
const ROW = 21;
const HEAD = 32;
const SPARE_ROWS = 10;
const LEAST_WIDTH = 160;

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} name
 * @property {number} [width] In pixels. Without one, it shares what is left.
 * @property {boolean} [isNumber] It is aligned right, and sorted with the largest first.
 * @property {(row: Row) => number | bigint | string | undefined} key For sorting. Rows without one go last.
 * @property {(row: Row) => HTMLElement} cell A `td`.
 */

/**
 * Numbers come before texts.
 * @param {number | bigint | string} a
 * @param {number | bigint | string} b
 */
function compare(a, b) {
  return Number(typeof a === "string") - Number(typeof b === "string") || (a < b ? -1 : Number(a > b));
}

/** @template Row */
export class Grid {
  /**
   * @param {HTMLElement} host An empty element with an id, which will scroll.
   * @param {object} listener
   * @param {(row: Row) => void} listener.choose
   * @param {(order: string) => void} listener.sort Is to call `show()` with that order.
   */
  constructor(host, listener) {
    this.host = host;
    this.listener = listener;
    /** @type {Column<Row>[]} */
    this.columns = [];
    /** @type {Row[]} */
    this.rows = [];
    /** @type {(row: Row) => boolean} */
    this.isChosen = () => false;
    this.cursor = 0;
    this.head = element("tr");
    this.body = element("tbody");
    this.table = element("table", element("thead", this.head), this.body);
    host.append(element("div", this.table));
    host.classList.add("grid", "scroll");
    Object.assign(host, { tabIndex: 0, role: "grid" });
    host.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(host);
    this.body.addEventListener("click", ({ target }) => {
      const line = /** @type {HTMLElement} */ (target).closest("tr");
      // A drag that selects text is no click.
      if (line?.ariaRowIndex && getSelection()?.isCollapsed) this.choose(Number(line.ariaRowIndex) - 2);
    });
    const page = () => Math.max(1, Math.floor((host.clientHeight - HEAD) / ROW) - 1);
    const keys = {
      arrowup: () => this.moveTo(this.cursor - 1),
      arrowdown: () => this.moveTo(this.cursor + 1),
      pageup: () => this.moveTo(this.cursor - page()),
      pagedown: () => this.moveTo(this.cursor + page()),
      home: () => this.moveTo(0),
      end: () => this.moveTo(Infinity),
      enter: () => this.choose(this.cursor),
    };
    host.addEventListener("keydown", (event) => event.target === host && handleKey(event, keys));
  }

  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows Those that compare equal keep their order.
   * @param {string} order A column's name, after "-" for the largest first.
   */
  show(columns, rows, order) {
    const sign = order.startsWith("-") ? -1 : 1;
    const by = columns.find(({ name }) => name === order.replace(/^-/, ""));
    const keys = rows.map((row) => by?.key(row));
    const places = [...rows.keys()].sort((first, second) => {
      const [a, b] = [keys[first], keys[second]];
      return a === undefined || b === undefined
        ? Number(a === undefined) - Number(b === undefined)
        : sign * compare(a, b);
    });
    this.rows = places.map((place) => rows[place]);
    this.columns = columns;
    const focused = [...this.head.children].findIndex((cell) => cell.contains(document.activeElement));
    this.head.replaceChildren(...columns.map((column) => this.heading(column, column === by ? sign : 0)));
    this.head.querySelectorAll("button")[focused]?.focus();
    this.table.style.minWidth = `${columns.reduce((sum, { width }) => sum + (width ?? LEAST_WIDTH), 0)}px`;
    this.host.ariaRowCount = String(rows.length + 1);
    /** @type {HTMLElement} */ (this.table.parentElement).style.height = `${HEAD + ROW * rows.length}px`;
    this.host.scrollTop = 0;
    this.cursor = 0;
    this.reveal();
  }

  /** Brings the chosen row into view, if there is one. */
  reveal() {
    const chosen = this.rows.findIndex((row) => this.isChosen(row));
    if (chosen >= 0) this.moveTo(chosen);
    else this.draw();
  }

  /**
   * @param {Column<Row>} column
   * @param {number} sign Of the order, if it is by this column; otherwise 0.
   */
  heading({ name, width, isNumber }, sign) {
    const made = element(isNumber ? "th.number" : "th", element("button", name));
    if (width) made.style.width = `${width}px`;
    if (sign) made.ariaSort = sign < 0 ? "descending" : "ascending";
    made.title = name;
    made.addEventListener("click", () => this.listener.sort(`${(sign ? sign > 0 : isNumber) ? "-" : ""}${name}`));
    return made;
  }

  /** @param {number} index */
  choose(index) {
    this.cursor = index;
    if (index < this.rows.length) this.listener.choose(this.rows[index]);
    this.draw();
  }

  /** @param {number} index */
  moveTo(index) {
    const { host } = this;
    this.cursor = Math.max(0, Math.min(index, this.rows.length - 1));
    const lowest = (this.cursor + 1) * ROW + HEAD - host.clientHeight;
    host.scrollTop = Math.min(Math.max(host.scrollTop, lowest), this.cursor * ROW);
    this.draw();
  }

  draw() {
    const { host } = this;
    const first = Math.max(0, Math.floor(host.scrollTop / ROW) - SPARE_ROWS);
    const lines = this.rows.slice(first, first + host.clientHeight / ROW + 2 * SPARE_ROWS).map((row, offset) => {
      const line = element("tr", ...this.columns.map((column) => column.cell(row)));
      line.ariaRowIndex = String(first + offset + 2);
      line.ariaSelected = String(this.isChosen(row));
      if (first + offset === this.cursor) Object.assign(line, { className: "cursor", id: `${host.id}-cursor` });
      return line;
    });
    const above = element("tr");
    above.style.height = `${first * ROW}px`;
    this.body.replaceChildren(above, ...lines);
    host.setAttribute("aria-activedescendant", `${host.id}-cursor`);
  }
}
