// The sortable table of functions.

import { frameColour } from "common/colours.js";
import { byId, element, swatch } from "common/dom.js";
import { parseMethod, percent } from "common/format.js";
import { Grid } from "common/grid.js";
import { amount } from "viewer/metrics.js";
/** @import { Column } from "common/grid.js" */
/** @import { Tally } from "viewer/stacks.js" */
/** @import { Viewer } from "viewer/viewer.js" */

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
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    /** @type {Grid<Tally>} */
    this.grid = new Grid(byId("functions"), {
      choose: ({ id }) => viewer.chooseFunction(id === viewer.state.function ? 0 : id),
      sort: (order) => viewer.change({ order }),
    });
    this.grid.isChosen = ({ id }) => id === viewer.state.function;
  }

  update() {
    const { recording, stacks, found, state } = this.viewer;
    const { name, object, kind } = recording.functions;
    const isOfWaits = stacks.metric.rows === "waits";
    const all = stacks.functions().sort((a, b) => b.total - a.total);
    const matching = all.filter(({ id }) => found.functions?.[id]);
    // Every wait ends in the kernel's scheduler, which would head the list.
    const rows = matching.length > 0 ? matching : all.filter(({ id }) => !isOfWaits || kind[id] !== "kernel");
    const most = rows.reduce((value, { self }) => Math.max(value, self), 1);

    const share = (/** @type {number} */ value, bar = 0) => {
      const cell = element("td.number", percent(value, stacks.total));
      cell.title = amount(value, stacks.metric);
      cell.style.setProperty("--share", `${(100 * bar) / most}%`);
      return cell;
    };
    const named = (/** @type {Tally} */ { id, isInlined }) => {
      const place = element("span.faint", `${isInlined ? "inlined in " : ""}${object[id]}`);
      const cell = element("td.code", swatch(frameColour(isInlined ? "inlined" : kind[id])), nameCell(name[id]), place);
      cell.title = name[id];
      return cell;
    };
    /** @type {Column<Tally>[]} */
    const columns = [
      { name: "Self", width: 66, isNumber: true, key: ({ self }) => self, cell: ({ self }) => share(self, self) },
      { name: "Total", width: 70, isNumber: true, key: ({ total }) => total, cell: ({ total }) => share(total) },
      { name: "Function", key: ({ id }) => name[id], cell: named },
    ];
    this.grid.show(columns, rows, state.order);
  }
}
