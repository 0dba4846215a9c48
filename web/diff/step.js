// All that changed in one step of a build.

import { element } from "common/dom.js";
import { bytes, count, printable } from "common/format.js";
import { SIDES } from "diff/changes.js";
/** @import { Step } from "diff/changes.js" */

const STATUS = { new: "Only the new build ran it.", gone: "Only the old build ran it.", kept: "" };

/** @param {Step} step */
export function describeStep({ label, output, status, max_rss_bytes: memory, options, inputs }) {
  /** @type {[string, string[]][]} */
  const changes = [
    ["Now with", options.added],
    ["Without", options.removed],
    ["Changed inputs", inputs.changed],
    ["Now reads", inputs.added],
    ["No longer reads", inputs.removed],
  ];
  /** @type {[string, string[]][]} */
  const parts = [
    ["Makes", output ? [output] : []],
    [
      "Memory of its largest process",
      [SIDES.flatMap((side) => (memory[side] ? [`${side} ${bytes(memory[side])}`] : [])).join(", ")].filter(Boolean),
    ],
    ...changes,
  ];
  const isSame = changes.every(([, items]) => items.length === 0);
  const listed = parts.filter(([, items]) => items.length > 0);
  return [
    element("pre", element("b", printable(label))),
    element("div", STATUS[status] || (isSame ? "No change was found in its options or inputs." : "")),
    ...listed.flatMap(([name, items]) => [
      element("h3", items.length > 1 ? `${name} (${count(items.length)})` : name),
      element("pre", items.map(printable).join("\n")),
    ]),
  ];
}
