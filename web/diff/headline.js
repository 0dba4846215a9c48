// The top of the page: the totals, what each recording is of, and why they may not be comparable.

import { byId, element } from "common/dom.js";
import { printable } from "common/format.js";
import { capitalised, direction, figures, SIDES } from "diff/changes.js";
/** @import { Amounts, Data } from "diff/changes.js" */

/**
 * @param {string} name
 * @param {Amounts} amounts
 * @param {number} unitNs
 */
function total(name, amounts, unitNs) {
  const { old, new: now, change, share } = figures(amounts, unitNs);
  const changed = element(`span.${direction(amounts)}`, share ? `${change} (${share})` : change);
  return element("div", element("b", `${old} → ${now} `, changed), element("span", printable(name)));
}

/**
 * Text that may be cut, with the whole of it as a tooltip.
 * @param {string} tag
 * @param {string} text
 */
function cut(tag, text, className = "") {
  const shown = printable(text);
  return Object.assign(element(tag, shown), { title: shown, className: `cut ${className}` });
}

/** @param {Data} data */
function warnings({ findings: { ending, warning }, wording }) {
  const haveEndedDifferently = ending.old && ending.new && ending.old !== ending.new;
  const endings = haveEndedDifferently && `the commands ended differently: ${ending.old}, then ${ending.new}`;
  const lacks = SIDES.flatMap((side) =>
    [warning[side], wording[side].leftOut].map((text) => text && `the ${side} recording: ${text}`),
  );
  const inputs = wording.steps?.isUncertain && "events were lost, so the steps' inputs may be wrong";
  // The limit may have failed because of the endings, in the same words.
  return [...new Set([wording.failure, endings, ...lacks, inputs])].flatMap((text) =>
    text ? [printable(capitalised(text))] : [],
  );
}

/** @param {Data} data */
export function showHeadline(data) {
  const { findings, wording } = data;
  document.title = byId("title").textContent = `Changes in ${printable(wording.new.title)}`;
  byId("figures").append(
    total(wording.quantity, findings.total, wording.unitNs),
    total("wall time", findings.wall_ns, 1),
  );
  for (const side of SIDES) {
    const ending = findings.ending[side];
    const ended = cut("span", ending || "no command", ending && ending !== "exit 0" ? "bad" : "");
    byId("sides").append(
      element(
        "div",
        element("b", capitalised(side)),
        cut("span", wording[side].source, "faint"),
        cut("code", wording[side].title),
        ended,
      ),
    );
  }
  const { count, spread_percent: spread } = findings.baselines;
  if (count > 1)
    byId("sides").append(
      `The old one is the median of ${count}, whose ${wording.gated} has a spread of ${spread.toFixed(1)}%.`,
    );
  byId("warnings").append(...warnings(data).map((text) => element("li", text)));
}
