// Everything that a user can choose in the page. It is all in the URL: see common/address.js.

import { metricNames } from "viewer/metrics.js";
/** @import { Recording } from "viewer/recording.js" */

/** With no more processes than this, their threads are shown at once. */
const FEW_PROCESSES = 8;

/**
 * @typedef {object} State
 * @property {number} process Or 0 for all.
 * @property {boolean} alone Without its descendants.
 * @property {number} thread Of that process, or 0.
 * @property {number} wait Of that thread, or -1.
 * @property {number} call Or -1.
 * @property {number[]} open The processes whose threads have lanes.
 * @property {number[]} range From and to, or empty.
 * @property {number[]} view Likewise.
 * @property {string} search
 * @property {string} metric
 * @property {string} tab "stacks", "function" or "calls".
 * @property {string} hide Kinds of frame, joined by "_".
 * @property {boolean} fold
 * @property {boolean} invert
 * @property {number[]} zoom The frames down to the one that is zoomed to.
 * @property {string} order Of the functions.
 * @property {number} function Or 0.
 * @property {number[]} callers The zoom of that function's graphs.
 * @property {number[]} callees
 * @property {string} probe
 * @property {string} filter
 * @property {boolean} failed
 * @property {string} sort Of the calls.
 */

/**
 * @param {Recording} recording
 * @returns {State}
 */
export function firstState(recording) {
  const { summary, processes, waits, metrics, calls } = recording;
  const opens = (/** @type {number} */ id) => processes.shown[id] && (processes.threads[id] > 1 || waits.isRecorded);
  const metric = waits.first || metricNames(recording)[0];
  const hasOnlyCalls = calls.start.length > 0 && !waits.isRecorded && metrics.every(({ time }) => time.length === 0);
  return {
    ...{ process: 0, alone: false, thread: 0, wait: -1, call: -1, range: [], view: [], search: "", metric },
    open: summary.processes <= FEW_PROCESSES ? [...processes.shown.keys()].filter(opens) : [],
    ...{ tab: hasOnlyCalls ? "calls" : "stacks", hide: "", fold: false, invert: false, zoom: [], order: "-Self" },
    ...{ function: 0, callers: [], callees: [], probe: "", filter: "", failed: false, sort: "Time" },
  };
}

/**
 * A link may have been edited, or be for another recording. This drops what does not fit.
 * @param {State} state
 * @param {Recording} recording
 * @returns {State}
 */
export function checked(state, recording) {
  const { summary, processes, threads, waits, calls, functions } = recording;
  const stretch = (/** @type {number[]} */ times) => (times.length === 2 && times[0] < times[1] ? times : []);
  const thread = threads.shown[state.thread] ? state.thread : 0;
  const chosen = functions.name[state.function] ? state.function : 0;
  const tabs = ["stacks", chosen && "function", calls.start.length && "calls"];
  return {
    ...state,
    process: thread ? threads.process[thread] : processes.shown[state.process] ? state.process : 0,
    thread,
    wait: waits.thread[state.wait] === thread ? state.wait : -1,
    call: state.call in calls.start ? state.call : -1,
    open: [...new Set(state.open)].filter((id) => processes.shown[id]),
    range: stretch(state.range),
    view: stretch(state.view.map((time) => Math.max(summary.start, Math.min(time, summary.end)))),
    metric: metricNames(recording).includes(state.metric) ? state.metric : firstState(recording).metric,
    tab: tabs.includes(state.tab) ? state.tab : "stacks",
    hide: ["user", "inlined", "kernel", "jit"].filter((kind) => state.hide.split("_").includes(kind)).join("_"),
    function: chosen,
    probe: calls.probe.includes(state.probe) ? state.probe : "",
  };
}
