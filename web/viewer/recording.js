// The data that src/export/page_*.c put into the page. Each table is a set of columns.

import { makeTree } from "viewer/shape.js";
/** @import { Tree } from "viewer/shape.js" */

/**
 * @typedef {object} Processes Indexed by id; item 0 stands for none.
 * @property {number[]} parent
 * @property {number[]} pid
 * @property {string[]} name
 * @property {string[]} label
 * @property {string[]} command
 * @property {string[]} prefix What goes before the command to run it again.
 * @property {string[]} caveat Why that would not be exact, or empty.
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
 * @typedef {object} Threads Indexed by id, like processes.
 * @property {number[]} process
 * @property {number[]} tid
 * @property {string[]} name
 * @property {number[]} start
 * @property {number[]} end
 * @property {number[]} cpu
 * @property {number[]} runnable
 * @property {number[]} skipped For how long after its start it ran a program that the page leaves out.
 * @property {number[]} shown
 *
 * @typedef {object} Rows Those of one metric, in order of time.
 * @property {string} name As --metric takes it.
 * @property {"samples" | "waits" | "calls"} rows
 * @property {string} unit Of the weights.
 * @property {boolean} [isClock] Then there is one weight, the period, and samples are counted.
 * @property {string} [leftOut]
 * @property {number[]} time
 * @property {number[]} [length] Only waits last.
 * @property {number[]} [site] Of waits.
 * @property {number[]} thread
 * @property {number[]} node
 * @property {number[]} weight
 *
 * @typedef {object} Waits In order of start.
 * @property {boolean} isRecorded
 * @property {boolean} hasWakers
 * @property {string} first The metric of waits to open on, if any.
 * @property {string[]} kinds
 * @property {string[]} awaited For each kind, such as " for a lock".
 * @property {number[]} holdsUp For each kind: it is seldom a wait for something to do.
 * @property {string[]} tasks For each thread, the function that it was started to run, if known.
 * @property {string[]} enders
 * @property {string[]} sites The program's own functions in which it waited or woke; empty if unknown.
 * @property {number[]} time
 * @property {number[]} length
 * @property {number[]} weight In microseconds. A short wait may stand for others.
 * @property {number[]} thread
 * @property {number[]} node
 * @property {number[]} kind
 * @property {number[]} site
 * @property {number[]} ender
 * @property {number[]} wakerThread
 * @property {number[]} wakerNode
 * @property {number[]} wakerSite
 *
 * @typedef {object} Calls In order of start.
 * @property {number} leftOut
 * @property {string[]} errors The names of errno values.
 * @property {number[]} start
 * @property {number[]} duration Below zero if it has none.
 * @property {number[]} thread
 * @property {number[]} process
 * @property {number[]} node
 * @property {string[]} probe
 * @property {string[]} note
 * @property {string[]} items Should be JSON objects, and are not yet printable.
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
 * @property {boolean} isOfCalls Its samples are probed calls.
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
 * @property {Record<string, string[]>} descriptions The texts of processes, each set of them once.
 * @property {number[]} described Which of those each process has, or -1.
 * @property {Threads} threads
 * @property {{name: string[], object: string[], kind: string[]}} functions
 * @property {string[]} files
 * @property {{function: number[], file: number[], line: number[], isInlined: number[]}} places
 * @property {Record<number, string | Record<number, string>>} [source] By file: its lines, or why there are none.
 * @property {Tree} tree
 * @property {Rows[]} metrics
 * @property {Waits} waits
 * @property {Calls} calls
 */

/**
 * Undoes what makes the data small.
 * @param {Recording & {nodes: {parent: number[], place: number[]}}} data
 * @returns {Recording}
 */
export function expand(data) {
  const { processes, threads, nodes, metrics, waits, calls } = data;
  // Processes that ran the same thing share their texts.
  for (const [column, texts] of Object.entries(data.descriptions)) {
    Object.assign(processes, { [column]: data.described.map((number) => texts[number] ?? "") });
  }
  threads.process.forEach((process, id) => {
    threads.start[id] += processes.start[process];
    threads.end[id] += processes.end[process];
  });
  calls.process = calls.thread.map((thread) => threads.process[thread]);

  for (const { time } of [...metrics, waits]) {
    for (let i = 1; i < time.length; i++) time[i] += time[i - 1];
  }
  const parents = nodes.parent.map((distance, node) => node - distance);
  data.tree = makeTree(data, parents, nodes.place, [
    ...metrics.map(({ node }) => node),
    waits.node,
    waits.wakerNode,
    calls.node,
  ]);
  return data;
}
