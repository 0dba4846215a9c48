// The data of the page, as src/export/diff_page.c and cli/diff/page.c write it, and how a change is worded.

import { count, duration } from "common/format.js";

/**
 * @typedef {{old: number, new: number}} Amounts
 *
 * @typedef {object} StepFacts
 * @property {string} label
 * @property {string | null} output
 * @property {"new" | "gone" | "kept"} status
 * @property {Amounts} max_rss_bytes
 * @property {{added: string[], removed: string[]}} options
 * @property {{added: string[], removed: string[], changed: string[]}} inputs
 * @typedef {Amounts & StepFacts} Step
 *
 * @typedef {object} Findings What `diff --json` prints.
 * @property {Amounts} total
 * @property {Amounts} wall_ns
 * @property {(Amounts & {program: string, is_noise: boolean})[]} programs
 * @property {(Amounts & {function: string, object: string, is_noise: boolean})[]} functions
 * @property {Step[] | null} steps
 * @property {{old: string, new: string}} ending Empty without a command.
 * @property {{old: string | null, new: string | null}} warning
 * @property {{count: number, spread_percent: number}} baselines
 *
 * @typedef {{source: string, title: string, leftOut: string | null}} Side
 *
 * @typedef {object} Wording
 * @property {Side} old
 * @property {Side} new
 * @property {string} quantity What the amounts are of, such as "CPU time".
 * @property {string} gated What the baselines' spread is of.
 * @property {number} unitNs How long an amount of 1 is, or 0 if amounts are not times.
 * @property {"Function" | "Waker" | "Caller"} role
 * @property {boolean} haveSamples
 * @property {boolean} areTotalsExact They, and the programs' amounts, do not come from the stacks.
 * @property {string | null} failure Why `--fail-above` was not met.
 * @property {{details: string[], least: number, isUncertain: boolean} | null} steps
 *
 * @typedef {object} Data
 * @property {Findings} findings
 * @property {Wording} wording
 * @property {number[]} inKernel For each of the findings' functions.
 * @property {{name: string[], kind: string[]}} labels
 * @property {Record<"parent" | "label" | "width" | "old" | "new", number[]>} nodes Each comes after its parent.
 */

export const SIDES = /** @type {const} */ (["old", "new"]);

/** @param {Amounts} amounts */
export function growth(amounts) {
  return amounts.new - amounts.old;
}

/**
 * The figures of a change, as the text of `diff` has them.
 * @param {Amounts} amounts
 * @param {number} unitNs
 */
export function figures(amounts, unitNs) {
  const spell = (/** @type {number} */ amount) =>
    !unitNs ? count(amount) : amount ? duration(amount * unitNs) : "0 ms";
  const change = growth(amounts);
  const sign = change < 0 ? "-" : "+";
  const oneSided = amounts.old ? "gone" : amounts.new ? "new" : "";
  return {
    old: spell(amounts.old),
    new: spell(amounts.new),
    change: sign + spell(Math.abs(change)),
    share: amounts.old && amounts.new ? `${sign}${((100 * Math.abs(change)) / amounts.old).toFixed(1)}%` : oneSided,
  };
}

/**
 * The class that colours a change.
 * @param {Amounts} amounts
 */
export function direction(amounts) {
  return growth(amounts) > 0 ? "grew" : growth(amounts) < 0 ? "shrank" : "same";
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
