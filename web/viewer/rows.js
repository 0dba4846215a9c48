// The lists of the side panel.

import { element } from "common/dom.js";
import { count } from "common/format.js";

/**
 * @typedef {object} Guide Takes the page to what a finding is about.
 * @property {(process: number) => void} goToProcess
 * @property {(range: number[]) => void} goToRange
 * @property {(probe: string) => void} goToCalls
 * @property {(name: string) => void} find
 */

/**
 * @param {string[]} cells
 * @param {() => void} [action]
 */
export function line(cells, action) {
  const made = element(action ? "button.row" : "div.row", ...cells.map((cell) => element("span", cell)));
  made.title = cells[1];
  if (action) made.addEventListener("click", action);
  return made;
}

/**
 * @param {string} title
 * @param {string} note
 * @param {HTMLElement[]} rows
 */
export function section(title, note, rows) {
  return rows.length > 0 ? [element("h3", `${title} `, element("span", note)), ...rows] : [];
}

/**
 * The first few of a list's rows, and a button for more.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} make
 * @returns {HTMLElement[]}
 */
export function firstRows(items, make, shown = 5) {
  if (items.length <= shown + 1) return items.map(make);
  const more = line(["", `and ${count(items.length - shown)} more`, "show"], () => {
    const rows = firstRows(items.slice(shown), make, 200);
    more.replaceWith(...rows);
    rows[0].tabIndex = 0;
    rows[0].focus();
  });
  more.classList.add("faint");
  return [...items.slice(0, shown).map(make), more];
}
