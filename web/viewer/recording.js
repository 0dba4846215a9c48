// The data that src/export/page_*.c put into the page. Each table is a set of columns.

/**
 * @typedef {object} Processes Indexed by id; item 0 stands for none.
 * @property {number[]} parent
 * @property {number[]} pid
 * @property {string[]} name
 * @property {string[]} label
 * @property {string[]} command
 * @property {string[]} earlier What it ran before its last exec, if that was not its parent's.
 * @property {string[]} directory
 * @property {string[]} ending
 * @property {number[]} start
 * @property {number[]} end
 * @property {number[]} cpu
 * @property {number[]} runnable
 * @property {number[]} memory 0 if its peak was its parent's.
 * @property {number[]} threads
 * @property {number[]} failed
 * @property {number[]} shown
 *
 * @typedef {object} Nodes The call tree, each node before its children.
 * @property {number[]} parent
 * @property {number[]} label
 * @property {number[]} file An index in `files`.
 * @property {number[]} line
 *
 * @typedef {object} Row Something that a finding points to.
 * @property {number} value
 * @property {string} [text]
 * @property {number} [process]
 * @property {number} [count]
 * @property {number} [start]
 * @property {number} [end]
 * @property {number} [cores]
 *
 * @typedef {object} Shortfall
 * @property {"loss" | "disturbance" | "note"} kind
 * @property {boolean} is_serious
 * @property {number} count
 * @property {string} what
 *
 * @typedef {object} Verdict How far the recording can be trusted.
 * @property {"whole" | "slight" | "serious"} level
 * @property {boolean} finished
 * @property {Shortfall[]} shortfalls
 *
 * @typedef {object} Summary
 * @property {string} title
 * @property {string} ending Of the command, if there was one.
 * @property {number} runnable
 * @property {number} throttled
 * @property {string} host
 * @property {string} event Empty without samples.
 * @property {boolean} isClock
 * @property {boolean} isOfCalls Its samples are probed calls.
 * @property {boolean} [isOffCpu] The samples are waits, which weigh their microseconds.
 * @property {number} start
 * @property {number} end
 * @property {number} cpus
 * @property {number} cores
 * @property {number} processes
 * @property {number} failed
 * @property {number} cpu
 * @property {number} path
 * @property {number} complete
 * @property {number} incomplete
 * @property {number} kernelOnly
 * @property {Verdict} verdict
 * @property {boolean} isWindow Whether it is only a part of the recording's time.
 * @property {string[]} notes
 *
 * @typedef {object} Recording
 * @property {Summary} summary
 * @property {import("viewer/build.js").Build | null} build
 * @property {import("viewer/build_graph.js").Steps | null} steps
 * @property {{time: number[], bytes: number[]}} memory In use at once, from each time until the next.
 * @property {{bytes: number, time: number, processes: number, isEstimate: boolean}} peak Of memory.
 * @property {number | null} trigger The time of what ended the recording.
 * @property {Record<string, Row[]>} findings
 * @property {{start: number, interval: number, values: number[]}} cores
 * @property {Processes} processes
 * @property {{process: number[], start: number[], end: number[]}} path
 * @property {{name: string[], object: string[], kind: string[]}} labels
 * @property {string[]} files
 * @property {Nodes} nodes
 * @property {Pick<Recording, "labels" | "files" | "nodes" | "samples"> & {isFirst: boolean}} [waits]
 * @property {{time: number[], process: number[], node: number[], weight: number[]}} samples
 * @property {{start: number[], duration: number[], process: number[], probe: string[], note: string[], items: string[]}} calls
 */

/**
 * @param {string} base64 Of deflated JSON.
 * @returns {Promise<Recording>}
 */
export async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  /** @type {Recording & {descriptions: Record<string, string[]>, described: number[]}} */
  const recording = await new Response(stream).json();

  // Processes that ran the same thing share their texts.
  for (const [column, texts] of Object.entries(recording.descriptions)) {
    Object.assign(recording.processes, { [column]: recording.described.map((number) => texts[number] ?? "") });
  }

  // Each time is stored as the step from the one before.
  for (const time of [recording.samples.time, recording.waits?.samples.time ?? []]) {
    for (let i = 1; i < time.length; i++) time[i] += time[i - 1];
  }
  return recording;
}

/**
 * The same recording, with its waits in place of its samples.
 * @param {Recording} recording
 * @returns {Recording}
 */
export function offCpu(recording) {
  const summary = { ...recording.summary, isClock: false, isOffCpu: true, event: "µs blocked" };
  return { ...recording, ...recording.waits, summary };
}

/**
 * The first index from which `isPast` holds, or `length`.
 * @param {number} length
 * @param {(index: number) => boolean} isPast
 */
export function firstIndex(length, isPast, from = 0) {
  let low = from;
  let high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
