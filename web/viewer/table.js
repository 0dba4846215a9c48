// The sortable table of functions.

import { frameColour } from "viewer/colours.js";
import { byId, element, swatch } from "viewer/dom.js";
import { count, parseMethod, percent } from "viewer/format.js";
/** @import { FunctionRow, Stacks } from "viewer/stacks.js" */

const ROW_LIMIT = 300;

/**
 * A method's name is in three parts, so that the style sheet can cut the outer ones first.
 * @param {string} name
 */
function nameCell(name) {
  const method = parseMethod(name);
  if (!method) return name;
  const { result, parts, parameters } = method;
  const before = result + parts.slice(0, -1).join(".");
  const pieces = [element("bdi", before), `.${parts[parts.length - 1]}`, parameters];
  return element("span.method", ...pieces.map((piece) => element("span", piece)));
}

export class FunctionTable {
  /**
   * @param {Stacks} stacks
   * @param {(name: string) => void} choose
   */
  constructor(stacks, choose) {
    this.stacks = stacks;
    this.choose = choose;
    /** @type {FunctionRow[]} */
    this.rows = [];
    this.order = "self";
    this.isReversed = false;
    this.buttons = byId("functions").querySelectorAll("button");
    for (const button of this.buttons) {
      button.addEventListener("click", () => {
        this.isReversed = this.order === button.dataset.by && !this.isReversed;
        this.order = String(button.dataset.by);
        this.draw();
      });
    }
  }

  /** @param {Uint8Array | undefined} matches Which labels to list, if not all. */
  update(matches) {
    const { labels, summary } = this.stacks.recording;
    // Every wait ends in the kernel's scheduler, which would head the list.
    const isListed = (/** @type {number} */ label) => !summary.isOffCpu || !["kernel", "mark"].includes(labels.kind[label]);
    this.rows = this.stacks.functions().filter((row) => (matches ? matches[row.label] : isListed(row.label)));
    this.draw();
  }

  /**
   * @param {FunctionRow} a
   * @param {FunctionRow} b
   */
  compare(a, b) {
    const { name } = this.stacks.recording.labels;
    const byName = name[a.label] < name[b.label] ? -1 : Number(name[a.label] > name[b.label]);
    if (this.order === "name") return byName;
    return (this.order === "self" && b.self - a.self) || b.total - a.total || byName;
  }

  /**
   * @param {FunctionRow} row
   * @param {number} most
   */
  line({ label, self, total }, most) {
    const { name, object, kind } = this.stacks.recording.labels;
    const cells = [self, total].map((value) => {
      const cell = element("td", percent(value, this.stacks.total[0]));
      cell.title = count(value);
      return cell;
    });
    cells[0].style.setProperty("--share", `${(100 * self) / most}%`);
    const place = element("span.faint", object[label]);
    const named = element("td", swatch(frameColour(kind[label])), nameCell(name[label]), place);
    named.title = name[label];
    const line = element("tr", ...cells, named);
    line.addEventListener("click", () => this.choose(name[label]));
    return line;
  }

  draw() {
    for (const button of this.buttons) {
      button.ariaPressed = String(button.dataset.by === this.order);
      button.classList.toggle("reversed", button.dataset.by === this.order && this.isReversed);
    }
    this.rows.sort((a, b) => (this.isReversed ? this.compare(b, a) : this.compare(a, b)));
    const most = this.rows.reduce((value, row) => Math.max(value, row.self), 1);
    const lines = this.rows.slice(0, ROW_LIMIT).map((row) => this.line(row, most));
    if (this.rows.length > ROW_LIMIT) {
      const rest = `and ${count(this.rows.length - ROW_LIMIT)} more; search to find them`;
      lines.push(element("tr", element("td"), element("td"), element("td.faint", rest)));
    }
    byId("functions").querySelector("tbody")?.replaceChildren(...lines);
  }
}
