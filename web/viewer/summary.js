// The figures at the top of the page, and the report's findings.

import { describeBuild } from "viewer/build.js";
import { byId, element } from "common/dom.js";
import { bytes, count, counted, duration, moment, percent } from "common/format.js";
import { listWaits } from "viewer/details.js";
import { firstRows, line, section } from "viewer/rows.js";
/** @import { Viewer } from "viewer/viewer.js" */
/** @import { Recording, Row, Verdict } from "viewer/recording.js" */

/**
 * The verdict in brief. The page's notes have its shares and cures.
 * @param {Verdict} verdict
 */
function verdictFigure({ level, finished, shortfalls }) {
  const losses = shortfalls.filter((each) => each.kind === "loss");
  const missing = losses.map((each) => `${count(each.count)} ${each.what}`).join(", ");
  if (level === "whole") return ["Nothing lost", "", ".good"];
  if (level === "slight") return ["Nearly whole", `lacks ${missing}`];
  if (losses.some((each) => each.is_serious)) return ["Lost", missing, ".bad"];
  return [finished ? "Job affected" : "Cut short", missing && `lacks ${missing}`, ".bad"];
}

/** @param {Recording} recording */
export function showFigures({ summary, peak }) {
  const { complete, incomplete, kernelOnly } = summary;
  const samples = complete + incomplete + kernelOnly;
  const lives = summary.isWindow ? " in their whole lives" : "";
  const quota = summary.throttled ? `, ${duration(summary.throttled)} of it for the CPU quota` : "";
  const figures = [
    [duration(summary.end - summary.start), `of wall time, on ${summary.host}`],
    [
      count(summary.processes),
      `${summary.processes === 1 ? "process" : "processes"}${summary.failed ? `, ${count(summary.failed)} failed${lives}` : ""}`,
    ],
    [duration(summary.cpu), `of CPU time${lives}; ${duration(summary.runnable)} waiting for a CPU${quota}`],
    [`${summary.cores.toFixed(1)} of ${+summary.cpus.toFixed(2)}`, "cores in use"],
    [
      count(samples),
      `${summary.isOfCalls ? "call" : "sample"}${samples === 1 ? "" : "s"}${summary.isOfCalls ? " with stacks" : summary.event && ` of ${summary.event}`}`,
    ],
  ];
  if (peak.processes > 1)
    figures.splice(4, 0, [
      bytes(peak.bytes),
      `of memory at once${peak.isEstimate ? ", at most" : ""}, at ${duration(peak.time)}`,
    ]);
  if (summary.ending && summary.ending !== "exit 0") figures.unshift([summary.ending, "the command", ".bad"]);
  if (complete + incomplete > 0) {
    const quality = complete >= 0.99 * (complete + incomplete) ? ".good" : ".bad";
    const note = `of stacks complete; ${count(incomplete)} incomplete, ${count(kernelOnly)} kernel only`;
    figures.push([percent(complete, complete + incomplete), note, quality]);
  }
  figures.push(verdictFigure(summary.verdict));
  byId("figures").replaceChildren(
    ...figures.map(([value, note, style = ""]) => element("div", element(`b${style}`, value), element("span", note))),
  );
  byId("title").textContent = byId("title").title = summary.title;
  document.title = `${summary.title} · emberline`;
}

/**
 * @param {Recording} recording
 * @param {Viewer} guide
 */
export function showFindings({ summary, build, findings, processes, waits }, guide) {
  const label = (/** @type {Row} */ row) => processes.label[row.process ?? 0];
  const times = (/** @type {Row} */ row) => (Number(row.count) > 1 ? `${count(Number(row.count))} times` : "");
  /** @type {[string, string, string, (row: Row) => string[]][]} */
  const sections = [
    [
      "failures",
      "Failures",
      `${counted(findings.failures.length, "place")} where they began, and when`,
      (row) => [moment(row.value, 1e6), `${label(row)}: ${row.text}`, times(row)],
    ],
    [
      "path",
      "Critical path",
      `${duration(summary.path)}${build ? ", as it happened to be scheduled" : ""}`,
      (row) => [
        duration(row.value),
        `${label(row)}${row.text ? `, blocked in ${row.text}` : ""}`,
        percent(row.value, summary.path),
      ],
    ],
    [
      "programs",
      "Programs",
      "by CPU time",
      (row) => [duration(row.value), String(row.text), counted(Number(row.count), "run")],
    ],
    ["idle", "Idle cores", "", (row) => [duration(row.value), label(row), `${row.cores?.toFixed(1)} in use`]],
    ["repeats", "Identical commands", "run again", (row) => [duration(row.value), label(row), times(row)]],
    ["probes", "Probes", "", (row) => [duration(row.value), String(row.text), counted(Number(row.count), "call")]],
    ["slowest", "Slowest", "less the time of children", (row) => [duration(row.value), label(row), ""]],
    ["largest", "Most memory", "", (row) => [bytes(row.value), label(row), ""]],
  ];
  const go = (/** @type {Row} */ row, /** @type {string} */ key) => {
    if (key === "probes") guide.goToCalls(String(row.text));
    else if (row.end) guide.goToRange([Number(row.start), row.end]);
    else if (row.process) guide.goToProcess(row.process);
    else guide.find(String(row.text));
  };

  const parts = summary.notes.map((note) => element("p", note));
  for (const [key, title, note, cells] of sections) {
    if (key === "path" && build) parts.push(...describeBuild(build, guide));
    if (key === "programs") {
      const held = [...waits.kind.keys()].filter((wait) => waits.holdsUp[waits.kind[wait]]);
      parts.push(...section("Blocked", "for locks, pipes, sockets and disks", listWaits(guide, held)));
    }
    const rows = firstRows(findings[key], (row) => line(cells(row), () => go(row, key)));
    parts.push(...section(title, note, rows));
  }
  byId("findings").replaceChildren(...parts);
}
