// The side panel: the findings, or what there is to say of a process, a thread, a wait or a call.

import { button, byId, element, makeCopy } from "common/dom.js";
import { bytes, count, counted, duration, moment } from "common/format.js";
import { describeStep } from "viewer/build.js";
import { readCall } from "viewer/calls.js";
import { firstRows, line, section } from "viewer/rows.js";
/** @import { Recording } from "viewer/recording.js" */
/** @import { Viewer } from "viewer/viewer.js" */

/** @param {string[][]} facts Each a name, a value, and perhaps a class. */
function list(facts) {
  return element(
    "dl",
    ...facts.flatMap(([name, value, style = ""]) => (value ? [element("dt", name), element(`dd${style}`, value)] : [])),
  );
}

/**
 * A stack as text that can be copied, the leaf first.
 * @param {Recording} recording
 * @param {string} title
 * @param {number} leaf
 */
function stack({ tree, functions, places, files }, title, leaf) {
  const [kernel, user] = [element("details", element("summary.faint", "in the kernel")), element("pre")];
  const inKernel = kernel.appendChild(element("pre"));
  for (let node = leaf; tree.parent[node] > 0; node = tree.parent[node]) {
    const place = tree.place[node];
    const file = files[places.file[place]].split("/").pop();
    const where = element("span.faint", file ? `  ${file}:${places.line[place]}\n` : "\n");
    (functions.kind[tree.fn[node]] === "kernel" ? inKernel : user).append(functions.name[tree.fn[node]], where);
  }
  return section(title, "", [...(inKernel.firstChild ? [kernel] : []), ...(user.firstChild ? [user] : [])]);
}

/** @param {Viewer} viewer */
function describeProcess(viewer) {
  const { recording, state, threads } = viewer;
  const { processes, path } = recording;
  const [id, members] = [state.process, viewer.members ?? []];
  const sum = { count: 0, cpu: 0, runnable: 0, memory: 0, path: 0 };
  for (let each = id; each < members.length; each++) {
    if (!members[each]) continue;
    sum.count++;
    sum.cpu += processes.cpu[each];
    sum.runnable += processes.runnable[each];
    sum.memory = Math.max(sum.memory, processes.memory[each]);
  }
  path.process.forEach((each, step) => (sum.path += members[each] * (path.end[step] - path.start[step])));

  const copy = makeCopy(element("button", "Copy command"), () => processes.prefix[id] + processes.command[id]);
  Object.assign(copy, { id: "copy-command", title: "For a shell, with its directory" });
  const lanes = button(
    counted(processes.threads[id], "thread"),
    () => viewer.toggleThreads(id),
    state.open.includes(id),
  );
  lanes.id = "open-threads";
  const parent = processes.parent[id];
  const busiest = threads.of(id).sort((a, b) => recording.threads.cpu[b] - recording.threads.cpu[a]);
  const threadRow = (/** @type {number} */ thread) =>
    line([duration(recording.threads.cpu[thread]), threads.label(thread), ""], () => viewer.goToThread(thread));
  return [
    element("code", processes.command[id]),
    element("div.actions", copy, lanes),
    list([
      ["If run again", processes.caveat[id]],
      ["Before its exec", processes.earlier[id]],
      ["Directory", processes.directory[id] || "not known"],
      ["Ended with", processes.ending[id], processes.failed[id] ? ".bad" : ""],
      ["Ran for", `${duration(processes.end[id] - processes.start[id])}, from ${moment(processes.start[id], 1e6)}`],
      ["CPU time", `${duration(sum.cpu)}${sum.count > 1 ? `, in ${count(sum.count)} processes` : ""}`],
      ["Waiting for a CPU", duration(sum.runnable)],
      ["On the critical path", `${duration(sum.path)}${recording.build?.hasGraph ? ", as it was scheduled" : ""}`],
      ["Peak memory", sum.memory ? bytes(sum.memory) : "no more than it inherited"],
      ["PID", `${processes.pid[id]}; #${id} in the recording`],
    ]),
    ...(processes.shown[parent]
      ? [line(["Parent", processes.label[parent], ""], () => viewer.goToProcess(parent))]
      : []),
    ...section("Threads", "by CPU time", busiest.length > 1 ? firstRows(busiest, threadRow) : []),
    ...describeStep(recording, id, viewer),
  ];
}

/**
 * A row for each reason, which leads to its longest wait.
 * @param {Viewer} viewer
 * @param {number[]} waits
 */
export function listWaits(viewer, waits, from = 0, to = Infinity) {
  return firstRows(viewer.threads.byReason(waits, from, to), ({ total, longest, length }) =>
    line([duration(total), viewer.threads.reason(longest), `longest ${duration(length)}`], () =>
      viewer.goToWait(longest),
    ),
  );
}

/** @param {Viewer} viewer */
function describeThread(viewer) {
  const { threads, waits, processes } = viewer.recording;
  const { thread: id, process, range } = viewer.state;
  const { from, to } = viewer.stacks.selection;
  const isPart = range.length > 0 || viewer.recording.summary.isWindow || threads.skipped[id] > 0;
  const life = threads.end[id] - threads.start[id];
  const rows = listWaits(viewer, viewer.threads.waitsOf(id), from, to);
  return [
    list([
      ["Lived for", `${duration(life)}, from ${moment(threads.start[id], 1e6)}`],
      ["Running", duration(threads.cpu[id])],
      ["Waiting for a CPU", duration(threads.runnable[id])],
      [
        "Blocked",
        `${duration(Math.max(0, life - threads.cpu[id] - threads.runnable[id]))}${waits.isRecorded ? "" : "; record with --off-cpu to see why"}`,
      ],
    ]),
    ...(isPart ? [element("p.faint", "Those are of its whole life.")] : []),
    line(["Process", processes.label[process], ""], () => viewer.goToProcess(process)),
    ...section("Waits", isPart ? "in the selected time" : "", rows),
  ];
}

/** @param {Viewer} viewer */
function describeWait(viewer) {
  const { recording, threads } = viewer;
  const { waits } = recording;
  const { wait, thread } = viewer.state;
  const site = waits.sites[waits.site[wait]];
  const weight = 1000 * waits.weight[wait];
  const toWaker = button("Go to the waker", () => viewer.goToWaker(wait));
  Object.assign(toWaker, {
    id: "to-waker",
    title: "What it did during this wait",
    hidden: !recording.threads.shown[waits.wakerThread[wait]],
  });
  const origin = threads.origin(wait);
  const toHolder = button("Go to that thread", () => viewer.goToWaker(origin));
  Object.assign(toHolder, { id: "to-holder", hidden: !recording.threads.shown[waits.wakerThread[origin]] });
  const convoy = [element("p", `Its waker was queued in the same place, behind ${threads.waker(origin)}.`), toHolder];
  return [
    element(
      "p",
      `Blocked${waits.awaited[waits.kind[wait]]}${site && ` in ${site}`} for ${duration(waits.length[wait])}, from ${moment(waits.time[wait], 1000)}.`,
    ),
    list([
      ["Ended by", threads.waker(wait)],
      ["Stands for", weight > 1.05 * waits.length[wait] + 1000 ? `${duration(weight)} of short waits` : ""],
    ]),
    element(
      "div.actions",
      toWaker,
      button("All of this thread", () => viewer.goToThread(thread)),
    ),
    ...(origin === wait ? [] : convoy),
    ...stack(recording, "It waited in", waits.node[wait]),
    ...stack(recording, "It was woken from", waits.wakerNode[wait]),
  ];
}

/** @param {Viewer} viewer */
function describeCall(viewer) {
  const { calls, processes, threads } = viewer.recording;
  const { call } = viewer.state;
  const { values, error } = readCall(calls, call);
  const [process, thread] = [calls.process[call], calls.thread[call]];
  return [
    list([
      ...[...values].map(([name, text]) => [name, text || '""', error && name.startsWith("ret") ? ".bad" : ".code"]),
      ["Called at", moment(calls.start[call], 1000)],
      ["Took", calls.duration[call] < 0 ? "" : duration(calls.duration[call])],
      ["Note", calls.note[call]],
    ]),
    ...(process ? [line(["Process", processes.label[process], ""], () => viewer.goToProcess(process))] : []),
    ...(threads.shown[thread]
      ? [line(["Thread", viewer.threads.label(thread), ""], () => viewer.goToThread(thread))]
      : []),
    ...stack(viewer.recording, "Stack", calls.node[call]),
  ];
}

export class Details {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    this.subject = "";
    /** @type {Element | null} The finding that was pressed, which gets the focus back. */
    this.origin = null;
  }

  update() {
    const { viewer } = this;
    const { process, thread, wait, call, alone, range } = viewer.state;
    const [details, findings, focused] = [byId("details"), byId("findings"), document.activeElement];
    const hadFocus = byId("about").contains(focused);
    if (findings.contains(focused)) this.origin = focused;
    const [title, describe] =
      call >= 0
        ? [viewer.recording.calls.probe[call], describeCall]
        : thread
          ? [viewer.threads.label(thread), wait >= 0 ? describeWait : describeThread]
          : [viewer.recording.processes.name[process], describeProcess];
    const hasSubject = process > 0 || call >= 0;
    byId("about-title").textContent = hasSubject ? title : "Findings";
    details.replaceChildren(...(hasSubject ? describe(viewer) : []));
    details.hidden = !hasSubject;
    findings.hidden = hasSubject;
    const subject = String([process, thread, wait, call]);
    if (subject !== this.subject) details.scrollTop = 0;
    this.subject = subject;

    byId("reach").hidden = describe !== describeProcess || !process || viewer.layout.children[process].length === 0;
    byId("alone").ariaPressed = String(alone);
    byId("below").ariaPressed = String(!alone);
    byId("clear").hidden = !hasSubject && range.length === 0;
    if (hadFocus && !(/** @type {HTMLElement} */ (focused).offsetParent)) {
      const same = focused?.id ? details.querySelector(`#${focused.id}`) : null;
      /** @type {HTMLElement} */ (hasSubject ? (same ?? details) : (this.origin ?? findings)).focus({
        preventScroll: true,
      });
    }
  }
}
