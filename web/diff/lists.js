// The tables of steps, functions and programs: their rows and their columns.

import { element } from "common/dom.js";
import { count, counted, printable } from "common/format.js";
import { direction, figures, growth } from "diff/changes.js";
/** @import { Column } from "common/grid.js" */
/** @import { Amounts, Data } from "diff/changes.js" */

/**
 * @typedef {object} Row
 * @property {number} index In its list of the findings.
 * @property {string} name
 * @property {string} extra A function's file, or what changed in a step.
 * @property {Amounts} amounts
 * @property {boolean} isMinor The text of `diff` leaves it out, as noise or as too small.
 *
 * @typedef {object} List
 * @property {"steps" | "functions" | "programs"} id
 * @property {string} noun For one row.
 * @property {"noise" | "small"} minor What a minor row is marked as.
 * @property {string} note
 * @property {Row[]} rows The largest changes first, and the minor ones last.
 * @property {Column<Row>[]} columns
 */

/**
 * @param {number} unitNs
 * @returns {Column<Row>[]}
 */
function figureColumns(unitNs) {
  /**
   * @param {string} name
   * @param {keyof ReturnType<typeof figures>} figure
   * @param {number} width
   * @param {(amounts: Amounts) => number} value
   * @returns {Column<Row>}
   */
  const column = (name, figure, width, value) => ({
    name,
    width: unitNs || figure === "share" ? width : 120,
    isNumber: true,
    key: ({ amounts }) => value(amounts),
    cell({ amounts, isMinor }) {
      const cell = element("td.number", figures(amounts, unitNs)[figure]);
      if (isMinor) cell.classList.add("minor");
      else if (figure === "change" || figure === "share") cell.classList.add(direction(amounts));
      cell.title =
        figure === "share"
          ? (cell.textContent ?? "")
          : `${count(value(amounts))}${unitNs > 1 ? " µs" : unitNs ? " ns" : ""}`;
      return cell;
    },
  });
  return [
    column("Old", "old", 74, (amounts) => amounts.old),
    column("New", "new", 74, (amounts) => amounts.new),
    column("Change", "change", 88, growth),
    column("%", "share", 96, (amounts) => growth(amounts) && growth(amounts) / amounts.old),
  ];
}

/**
 * @param {Omit<List, "rows" | "columns">} about
 * @param {Omit<Row, "index">[]} given
 * @param {number} unitNs
 * @returns {List}
 */
function makeList(about, given, unitNs) {
  const rows = given.map((row, index) => ({ ...row, index, name: printable(row.name), extra: printable(row.extra) }));
  rows.sort(
    (a, b) => Number(a.isMinor) - Number(b.isMinor) || Math.abs(growth(b.amounts)) - Math.abs(growth(a.amounts)),
  );
  const areSteps = about.id === "steps";
  const columns = figureColumns(unitNs);
  columns.push({
    name: about.noun,
    width: areSteps ? 200 : undefined,
    key: (row) => row.name,
    cell(row) {
      const cell = Object.assign(element("td.code", row.name), { title: row.name });
      if (row.isMinor) cell.prepend(element("span.mark", about.minor));
      if (row.isMinor) cell.classList.add("minor");
      if (row.extra && !areSteps) cell.append(element("span.faint", row.extra));
      return cell;
    },
  });
  if (areSteps) {
    columns.push({
      name: "What changed",
      key: (row) => row.extra || undefined,
      cell: (row) => Object.assign(element("td", row.extra), { title: row.extra }),
    });
  }
  return { ...about, rows, columns };
}

/** @param {Data} data */
function functionsNote({ findings: { functions }, wording: { haveSamples, role } }) {
  if (!haveSamples) return "Functions are compared only if both recordings have samples.";
  const meaning = {
    Function: "Without callees.",
    Waker: "By the waits that each ended.",
    Caller: "By the calls that each made.",
  }[role];
  const noisy = functions.filter((each) => each.is_noise).length;
  return noisy
    ? `${meaning} For ${count(noisy)} of ${counted(functions.length, role.toLowerCase())}, the change is within the noise of sampling.`
    : meaning;
}

/**
 * The first is the one to open on.
 * @param {Data} data
 */
export function makeLists(data) {
  const { findings, wording } = data;
  const functions = makeList(
    { id: "functions", noun: wording.role, minor: "noise", note: functionsNote(data) },
    findings.functions.map((each) => ({
      name: each.function,
      extra: each.object,
      amounts: each,
      isMinor: each.is_noise,
    })),
    wording.unitNs,
  );
  const programs = makeList(
    { id: "programs", noun: "Program", minor: "noise", note: "" },
    findings.programs.map((each) => ({ name: each.program, extra: "", amounts: each, isMinor: each.is_noise })),
    wording.unitNs,
  );
  const lists = wording.haveSamples ? [functions, programs] : [programs, functions];
  if (!wording.steps || !findings.steps?.length) return lists;
  const { details, least } = wording.steps;
  const steps = makeList(
    {
      id: "steps",
      noun: "Step",
      minor: "small",
      note: "CPU time, with descendants. A change of up to 0.5% of the whole is small.",
    },
    findings.steps.map((each, index) => ({
      name: each.label,
      extra: details[index],
      amounts: each,
      isMinor: Math.abs(growth(each)) <= least,
    })),
    1,
  );
  // A single step only repeats the totals, and steps that are all new or gone say no more.
  return steps.rows.length > 1 && findings.steps.some(({ status }) => status === "kept")
    ? [steps, ...lists]
    : [...lists, steps];
}
