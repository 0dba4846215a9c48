// What the pointer and the keys do to the timeline.

import { firstIndex } from "common/data.js";
import { showTip } from "common/dom.js";
import { bytes, counted, duration, moment } from "common/format.js";
import { readCall } from "viewer/calls.js";
import { describeStretch } from "viewer/lanes.js";
import { SLACK } from "viewer/timeline.js";
/** @import { Timeline } from "viewer/timeline.js" */
/** @import { Viewer } from "viewer/viewer.js" */

/** The triangle that opens a process is in this many pixels at the left of its bar. */
const OPENER = 16;
/** A key moves an end of the range by this much of the view. */
const NUDGE = 1 / 20;

/**
 * @param {Timeline} timeline
 * @param {MouseEvent} event
 */
function describe(timeline, event) {
  const { processes, calls, waits, memory } = timeline.recording;
  const { threads } = timeline.viewer;
  const { process: id, thread, stretch, wait, call } = timeline.at(event);
  const isInHead = event.offsetY < timeline.head;
  timeline.surface.canvas.style.cursor = isInHead ? "col-resize" : id ? "pointer" : "grab";
  if (isInHead) {
    const time = Math.max(timeline.from, timeline.time(event.offsetX));
    const used = memory.bytes[firstIndex(memory.time.length, (i) => memory.time[i] > time) - 1];
    return [moment(time, 1 / timeline.scale), used ? `${bytes(used)} of memory` : "", "Drag to select a time range."];
  }
  if (call >= 0) {
    const took = calls.duration[call] < 0 ? "" : `, for ${duration(calls.duration[call])}`;
    const values = [...readCall(calls, call).values].map((pair) => pair.join(" = "));
    return [calls.probe[call], ...values, `at ${moment(calls.start[call], 1000)}${took}`, calls.note[call]];
  }
  if (wait >= 0)
    return [
      threads.label(thread),
      `${threads.reason(wait)}, for ${duration(waits.length[wait])}`,
      `ended by: ${threads.waker(wait)}`,
    ];
  if (thread) {
    const lane = threads.lane(thread);
    return [
      threads.label(thread),
      stretch < 0
        ? ""
        : `${describeStretch(lane, stretch)}, for about ${duration(lane.end[stretch] - lane.start[stretch])}`,
    ];
  }
  if (!id) return [];
  const used = [
    duration(processes.end[id] - processes.start[id]),
    `${duration(processes.cpu[id])} of CPU`,
    processes.memory[id] ? bytes(processes.memory[id]) : "",
    processes.threads[id] > 1 ? counted(processes.threads[id], "thread") : "",
  ];
  return [processes.label[id], processes.command[id], `${used.filter(Boolean).join(", ")}; ${processes.ending[id]}`];
}

/**
 * @param {Timeline} timeline
 * @param {WheelEvent} event
 */
function wheel(timeline, event) {
  if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    timeline.pan(event.deltaX || event.deltaY);
  } else if (event.ctrlKey || event.metaKey || event.offsetY < timeline.head || timeline.surface.overflow === 0) {
    timeline.zoom(Math.exp(-Math.max(-100, Math.min(event.deltaY, 100)) / 250), timeline.time(event.offsetX));
  } else {
    return;
  }
  event.preventDefault();
}

/**
 * @param {Timeline} timeline
 * @param {MouseEvent} event
 */
function click(timeline, event) {
  const { viewer, recording } = timeline;
  const { process, thread, wait, call } = timeline.at(event);
  const left = timeline.x(Math.max(recording.processes.start[process], timeline.from));
  const hasOpener =
    process &&
    !thread &&
    timeline.invitesOpening(process) &&
    timeline.x(recording.processes.end[process]) - left > 2 * OPENER;
  if (event.offsetY < timeline.head) return () => viewer.change({ range: [] });
  if (hasOpener && event.offsetX - left < OPENER) return () => viewer.toggleThreads(process);
  return () => viewer.change({ process, thread, wait, call });
}

/**
 * @param {Timeline} timeline
 * @param {PointerEvent} down
 */
function drag(timeline, down) {
  const { surface, viewer } = timeline;
  const { offsetX, offsetY } = down;
  const clicked = click(timeline, down);
  const [anchor, scrolled] = [timeline.time(offsetX), surface.scrolled];
  const ended = new AbortController();
  let hasMoved = false;
  surface.canvas.setPointerCapture(down.pointerId);

  const move = (/** @type {PointerEvent} */ event) => {
    hasMoved ||= Math.hypot(event.offsetX - offsetX, event.offsetY - offsetY) > SLACK;
    if (hasMoved && offsetY < timeline.head) {
      const held = (/** @type {number} */ time) => Math.round(Math.max(timeline.from, Math.min(time, timeline.to)));
      viewer.change(
        { range: [held(anchor), held(timeline.time(event.offsetX))].sort((a, b) => a - b) },
        `range ${down.timeStamp}`,
      );
    } else if (hasMoved) {
      timeline.pan(timeline.x(anchor) - event.offsetX);
      surface.scrollTo(scrolled + offsetY - event.offsetY);
    }
  };
  surface.canvas.addEventListener("pointermove", move, ended);
  surface.canvas.addEventListener("pointerup", () => hasMoved || clicked(), ended);
  surface.canvas.addEventListener("lostpointercapture", () => ended.abort(), ended);
}

/** @param {Timeline} timeline */
export function followPointer(timeline) {
  const { canvas } = timeline.surface;
  canvas.addEventListener("pointerdown", (event) => event.button === 0 && drag(timeline, event));
  canvas.addEventListener("pointermove", (event) => showTip(event, event.buttons ? [] : describe(timeline, event)));
  canvas.addEventListener("wheel", (event) => wheel(timeline, event), { passive: false });
  canvas.addEventListener("dblclick", () => timeline.viewer.zoomToSelection());
}

/**
 * Down goes into an open process's threads, and on from the last of them to its first child.
 * @param {Viewer} viewer
 * @param {number} direction
 */
function stepAcross(viewer, direction) {
  const { process, thread, open } = viewer.state;
  const { children, parent } = viewer.layout;
  const lanes = open.includes(process) ? viewer.threads.of(process) : [];
  const lane = lanes[lanes.indexOf(thread) + direction];
  if (lane) viewer.goToThread(lane);
  else viewer.goToProcess(direction > 0 || !process ? children[process][0] : thread ? process : parent[process]);
}

/**
 * To a process's sibling, or a thread's next wait.
 * @param {Viewer} viewer
 * @param {number} direction
 */
function stepAlong(viewer, direction) {
  const { process, thread, wait } = viewer.state;
  if (!thread) {
    const siblings = viewer.layout.children[viewer.layout.parent[process]];
    return viewer.goToProcess(siblings[process ? siblings.indexOf(process) + direction : 0]);
  }
  const own = viewer.threads.waitsOf(thread);
  const { time, length } = viewer.recording.waits;
  const next =
    wait < 0
      ? own.find((each) => time[each] + length[each] > viewer.timeline.from)
      : own[own.indexOf(wait) + direction];
  if (next !== undefined) viewer.goToWait(next);
}

/**
 * The keys that need the timeline to have the focus, or else nothing to have it.
 * @param {Viewer} viewer
 */
export function selectionKeys(viewer) {
  return {
    arrowup: () => stepAcross(viewer, -1),
    arrowdown: () => stepAcross(viewer, 1),
    arrowleft: () => stepAlong(viewer, -1),
    arrowright: () => stepAlong(viewer, 1),
    enter: () =>
      viewer.state.wait >= 0 ? viewer.goToWaker(viewer.state.wait) : viewer.toggleThreads(viewer.state.process),
  };
}

/**
 * The keys that work anywhere in the page.
 * @param {Viewer} viewer
 */
export function viewKeys(viewer) {
  const { timeline } = viewer;
  const nudge = (/** @type {number} */ end, /** @type {number} */ direction) => () => {
    const range = viewer.state.range.length > 0 ? [...viewer.state.range] : [timeline.from, timeline.to];
    range[end] = Math.round(
      Math.max(timeline.from, Math.min(range[end] + direction * NUDGE * (timeline.to - timeline.from), timeline.to)),
    );
    if (range[0] < range[1]) viewer.change({ range }, "nudge");
  };
  return {
    w: () => timeline.zoom(1.5),
    s: () => timeline.zoom(1 / 1.5),
    "+": () => timeline.zoom(1.5),
    "-": () => timeline.zoom(1 / 1.5),
    a: () => timeline.pan(-120),
    d: () => timeline.pan(120),
    f: () => viewer.zoomToSelection(),
    0: () => timeline.zoomTo(0),
    r: () => viewer.change({ range: [timeline.from, timeline.to] }),
    "[": nudge(0, -1),
    "]": nudge(0, 1),
    ",": nudge(1, -1),
    ".": nudge(1, 1),
  };
}
