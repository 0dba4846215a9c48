// Works out a thread's lane: when it ran, waited for a CPU, or was blocked.
//
// Only its waits have exact times, and only with --off-cpu. Of the rest there are samples, and the
// kernel's totals of its time on a CPU and waiting for one. So the time between waits is cut into
// three kinds of stretch:
//
//   sampled  within half a period of a sample
//   short    too short to be sure of a sample, even if the thread ran
//   gap      long enough for one, so the thread did not run
//
// The CPU time goes to the sampled stretches, and what is left is shared among the short ones. The
// totals then say whether the other time was spent waiting for a CPU, or blocked, or some of each.

import { percent } from "common/format.js";
/** @import { Recording } from "viewer/recording.js" */

/** Why a thread was not running, where no wait says. */
export const CAUSES = ["waiting for a CPU", "blocked", "blocked or waiting for a CPU", "not known"];
const [RUNNABLE, BLOCKED, EITHER, UNKNOWN] = CAUSES.keys();
const [SAMPLED, SHORT, GAP, WAIT] = [0, 1, 2, 3];
/** One cause names a thread's time off the CPU if it can explain this much of it. */
const MOSTLY = 0.75;

/**
 * @typedef {object} Lane Stretches that follow one another.
 * @property {number[]} start
 * @property {number[]} end
 * @property {number[]} wait Its row, or -1.
 * @property {number[]} running The share of it for which the thread ran.
 * @property {number} cause Of the rest of each that is no wait: a position in CAUSES.
 *
 * @typedef {{times: number[], period: number}} Samples
 */

class Stretches {
  /**
   * @param {number} start
   * @param {Samples} samples
   */
  constructor(start, samples) {
    this.now = start;
    this.samples = samples;
    this.nextSample = 0;
    /** @type {Record<"start" | "end" | "wait" | "kind", number[]>} */
    this.columns = { start: [], end: [], wait: [], kind: [] };
    /** The time in each kind. */
    this.sums = [0, 0, 0, 0];
  }

  /**
   * @param {number} end
   * @param {number} kind
   */
  add(end, kind, wait = -1) {
    const { columns, now } = this;
    if (end <= now) return;
    this.sums[kind] += end - now;
    this.now = end;
    if (kind === SAMPLED && columns.kind.at(-1) === SAMPLED) {
      columns.end[columns.end.length - 1] = end;
      return;
    }
    columns.start.push(now);
    columns.end.push(end);
    columns.wait.push(wait);
    columns.kind.push(kind);
  }

  /** @param {number} end Of the time in which the thread has no wait. */
  addAwake(end) {
    const { times, period } = this.samples;
    const addUnsampled = (/** @type {number} */ until) => {
      const isAfterSample = this.columns.kind.at(-1) === SAMPLED;
      // Samples come a little early or late, which is no break in running.
      if (isAfterSample && until - this.now < period / 4) this.add(until, SAMPLED);
      else this.add(until, until - this.now > (isAfterSample ? period / 2 : period) ? GAP : SHORT);
    };
    for (; times[this.nextSample] < end; this.nextSample++) {
      const time = times[this.nextSample];
      addUnsampled(time - period / 2);
      this.add(Math.min(time + period / 2, end), SAMPLED);
    }
    addUnsampled(end);
  }
}

/**
 * @param {number} time For which the thread neither ran nor was in a wait.
 * @param {number} runnable Its total, of its whole life.
 * @param {number | undefined} unseen The weight of the short waits that were not kept, if waits were recorded.
 * @param {boolean} isWhole Whether the lane is most of its life.
 */
function causeOf(time, runnable, unseen, isWhole) {
  if ((unseen ?? time - runnable) >= MOSTLY * time) return BLOCKED;
  const isOnlyCause = unseen === undefined ? isWhole : unseen <= (1 - MOSTLY) * time;
  return isOnlyCause && runnable >= MOSTLY * time ? RUNNABLE : EITHER;
}

/**
 * @param {Recording} recording
 * @param {number} thread
 * @param {number[]} own Its waits.
 * @param {Samples | undefined} samples Of the clock, if there was one.
 * @returns {Lane}
 */
export function makeLane({ threads, waits, summary }, thread, own, samples) {
  const first = Math.max(threads.start[thread] + threads.skipped[thread], summary.start);
  const last = Math.min(threads.end[thread], summary.end);
  const stretches = new Stretches(first, samples ?? { times: [], period: 0 });
  let unseen = 0;
  for (const wait of own) {
    stretches.addAwake(waits.time[wait]);
    stretches.add(waits.time[wait] + waits.length[wait], WAIT, wait);
    unseen += 1000 * waits.weight[wait] - waits.length[wait];
  }
  stretches.addAwake(last);

  const { sums, columns } = stretches;
  const isWhole = !threads.skipped[thread] && last - first >= 0.95 * (threads.end[thread] - threads.start[thread]);
  const sampled = samples ? samples.times.length * samples.period : 0;
  const cpu = isWhole ? threads.cpu[thread] : sampled;
  const shares = [
    Math.min(1, cpu / sums[SAMPLED] || 0),
    Math.max(0, Math.min(1, (cpu - sums[SAMPLED]) / sums[SHORT] || 0)),
    0,
    0,
  ];
  const ran = shares[SAMPLED] * sums[SAMPLED] + shares[SHORT] * sums[SHORT];
  const off = sums[SAMPLED] + sums[SHORT] + sums[GAP] - ran;
  // If much of its CPU time has no place, samples are missing, and a gap means nothing.
  const isBlind = !samples || cpu - ran > Math.max((1 - MOSTLY) * off, 3 * samples.period);
  const cause = isBlind
    ? UNKNOWN
    : causeOf(off, threads.runnable[thread], waits.isRecorded ? unseen : undefined, isWhole);
  return {
    start: columns.start,
    end: columns.end,
    wait: columns.wait,
    running: columns.kind.map((kind) => shares[kind]),
    cause,
  };
}

/**
 * @param {Lane} lane
 * @param {number} stretch One that is no wait.
 */
export function describeStretch({ running, cause }, stretch) {
  if (running[stretch] >= 0.9) return "running";
  return running[stretch] < 0.01
    ? CAUSES[cause]
    : `about ${percent(running[stretch], 1)} running, else ${CAUSES[cause]}`;
}
