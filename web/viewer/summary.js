// The figures at the top of the page, the report's findings, and what there is to say of a selection.

import { describeBuild } from "viewer/build.js";
import { byId, element } from "viewer/dom.js";
import { bytes, count, counted, duration, moment, percent } from "viewer/format.js";
import { line, section } from "viewer/rows.js";
/** @import { Guide } from "viewer/rows.js" */
/** @import { Recording, Row, Verdict } from "viewer/recording.js" */

const LISTED_CALLS = 30;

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
    [count(summary.processes), `${summary.processes === 1 ? "process" : "processes"}${summary.failed ? `, ${count(summary.failed)} failed${lives}` : ""}`],
    [duration(summary.cpu), `of CPU time${lives}; ${duration(summary.runnable)} waiting for a CPU${quota}`],
    [`${summary.cores.toFixed(1)} of ${+summary.cpus.toFixed(2)}`, "cores in use"],
    [count(samples), summary.isOfCalls ? "calls with stacks" : summary.event ? `samples of ${summary.event}` : "samples"],
  ];
  if (peak.processes > 1) figures.splice(4, 0, [bytes(peak.bytes), `of memory at once${peak.isEstimate ? ", at most" : ""}, at ${duration(peak.time)}`]);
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
 * @param {Guide} guide
 */
export function showFindings({ summary, build, findings, processes }, guide) {
  const label = (/** @type {Row} */ row) => processes.label[row.process ?? 0];
  const times = (/** @type {Row} */ row) => (Number(row.count) > 1 ? `${count(Number(row.count))} times` : "");
  /** @type {[string, string, string, (row: Row) => string[]][]} */
  const sections = [
    ["failures", "Failures", "where they began", (row) => [`at ${duration(row.value)}`, `${label(row)}: ${row.text}`, times(row)]],
    ["path", "Critical path", `${duration(summary.path)}${build ? ", as it happened to be scheduled" : ""}`, (row) => [duration(row.value), `${label(row)}${row.text ? `, blocked in ${row.text}` : ""}`, percent(row.value, summary.path)]],
    ["programs", "Programs", "by CPU time", (row) => [duration(row.value), String(row.text), counted(Number(row.count), "run")]],
    ["idle", "Idle cores", "", (row) => [duration(row.value), label(row), `${row.cores?.toFixed(1)} in use`]],
    ["repeats", "Identical commands", "run again", (row) => [duration(row.value), label(row), times(row)]],
    ["probes", "Probes", "", (row) => [duration(row.value), String(row.text), counted(Number(row.count), "call")]],
    ["slowest", "Slowest", "less the time of children", (row) => [duration(row.value), label(row), ""]],
    ["largest", "Most memory", "", (row) => [bytes(row.value), label(row), ""]],
  ];
  const go = (/** @type {Row} */ row) => {
    if (row.end) guide.goToRange([Number(row.start), row.end]);
    else if (row.process) guide.goToProcess(row.process);
    else guide.find(String(row.text));
  };

  const parts = summary.notes.map((note) => element("p", note));
  for (const [key, title, note, cells] of sections) {
    if (key === "path" && build) parts.push(...describeBuild(build, guide));
    const rows = findings[key].map((row) => line(cells(row), () => go(row)));
    parts.push(...section(title, note, rows));
  }
  byId("findings").replaceChildren(...parts);
}

/**
 * @param {Recording} recording
 * @param {number} id
 * @param {Uint8Array} members It, and perhaps its descendants.
 * @param {Guide} guide
 */
export function describeProcess({ processes, path, calls }, id, members, guide) {
  const sum = { count: 0, cpu: 0, runnable: 0, memory: 0, path: 0 };
  for (let each = id; each < members.length; each++) {
    if (!members[each]) continue;
    sum.count++;
    sum.cpu += processes.cpu[each];
    sum.runnable += processes.runnable[each];
    sum.memory = Math.max(sum.memory, processes.memory[each]);
  }
  path.process.forEach((each, step) => (sum.path += members[each] * (path.end[step] - path.start[step])));

  const facts = [
    ["Directory", processes.directory[id] || "not known"],
    ["Ended with", processes.ending[id], processes.failed[id] ? ".bad" : ""],
    ["Ran for", `${duration(processes.end[id] - processes.start[id])}, from ${moment(processes.start[id], 1e6)}`],
    ["CPU time", `${duration(sum.cpu)}${sum.count > 1 ? `, in ${count(sum.count)} processes` : ""}`],
    ["Waiting for a CPU", duration(sum.runnable)],
    ["On the critical path", duration(sum.path)],
    ["Peak memory", sum.memory ? bytes(sum.memory) : "no more than it inherited"],
    ["PID", `${processes.pid[id]}, ${counted(processes.threads[id], "thread")}; #${id} in the recording`],
  ];
  if (processes.earlier[id]) facts.unshift(["Before its exec", processes.earlier[id]]);
  const list = element("dl", ...facts.flatMap(([name, value, style = ""]) => [element("dt", name), element(`dd${style}`, value)]));
  const parts = [element("code", processes.command[id]), list];

  const parent = processes.parent[id];
  if (processes.shown[parent]) parts.push(line(["Parent", processes.label[parent], ""], () => guide.goToProcess(parent)));
  const own = [...calls.process.keys()].filter((call) => members[calls.process[call]]);
  if (own.length > 0) parts.push(element("h3", "Calls ", element("span", `${own.length > LISTED_CALLS ? `the first ${LISTED_CALLS} of ` : ""}${count(own.length)}`)));
  for (const call of own.slice(0, LISTED_CALLS)) {
    const [start, length] = [calls.start[call], calls.duration[call]];
    const cells = [length < 0 ? "" : duration(length), `${calls.probe[call]} ${calls.items[call]}`, calls.note[call]];
    parts.push(line(cells, () => guide.goToRange([start, start + Math.max(length, 1000)])));
  }
  return parts;
}

/** @param {Recording} recording */
export function explainEmptiness({ summary, samples }) {
  if (summary.isOffCpu) return "No thread was blocked in this selection.";
  if (summary.isOfCalls) return "No call was counted in this selection.";
  if (samples.time.length > 0) return "No samples fell in this selection. A process that runs for less than one period may have none.";
  if (!summary.event) return "This recording was made with --no-samples, so it has processes but no stacks.";
  if (summary.processes === 0) return "No process ran in the scope of this recording, so there is nothing to show.";
  return `No samples of ${summary.event} were taken: too little was done. A higher -F takes more.`;
}
