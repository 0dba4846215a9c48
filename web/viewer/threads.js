// What each thread was doing, from moment to moment.
//
// A recording has a thread's waits, if it was made with --off-cpu, and its samples. Time for which
// the thread waited for a CPU is known only as a total. But a thread that runs is sampled once a
// period, so a longer gap that is in no wait is time off the CPU. The totals then say whether those
// gaps were waits for a CPU, or blocked time that was not recorded, or some of each.

/** @import { Recording } from "viewer/recording.js" */

export const STATES = ["running", "waiting for a CPU", "blocked", "blocked or waiting for a CPU", "not known"];
const [RUNNING, RUNNABLE, BLOCKED, NOT_RUNNING, UNKNOWN] = STATES.keys();
/** One cause names a thread's gaps if it can explain this much of them. */
const MOSTLY = 0.75;

/**
 * @typedef {object} Lane Stretches that follow one another.
 * @property {number[]} start
 * @property {number[]} end
 * @property {number[]} state A position in STATES, or past them, a kind of wait.
 * @property {number[]} wait Its row, or -1.
 */

/**
 * The rows of a table for each value of one of its columns.
 * @param {number[]} column
 */
function indexBy(column) {
  /** @type {Map<number, number[]>} */
  const index = new Map();
  column.forEach((value, row) => index.get(value)?.push(row) ?? index.set(value, [row]));
  return index;
}

export class Threads {
  /** @param {Recording} recording */
  constructor(recording) {
    this.recording = recording;
    this.clock = recording.metrics.find(({ isClock, time }) => isClock && time.length > 0);
    /** @type {Record<string, Map<number, number[]>>} Each is made when it is first needed. */
    this.indexes = {};
    /** @type {Map<number, Lane>} */
    this.lanes = new Map();
  }

  /**
   * The idle ones come last: those that ran or were held up for under a hundredth of the most.
   * @param {number} process
   */
  of(process) {
    const { threads, waits } = this.recording;
    const all = ((this.indexes.threads ??= indexBy(threads.process)).get(process) ?? []).filter((id) => threads.shown[id]);
    const activity = all.map((id) => this.waitsOf(id).reduce((sum, wait) => sum + waits.holdsUp[waits.kind[wait]] * waits.length[wait], threads.cpu[id]));
    const least = activity.reduce((most, each) => Math.max(most, each), 0) / 100;
    return [...all.filter((_, i) => activity[i] >= least), ...all.filter((_, i) => activity[i] < least)];
  }

  /** @param {number} thread */
  waitsOf(thread) {
    return (this.indexes.waits ??= indexBy(this.recording.waits.thread)).get(thread) ?? [];
  }

  /**
   * What tells a thread from its process: its own name, or the function that it runs. May be empty.
   * @param {number} thread
   */
  ownName(thread) {
    const { threads, processes, waits } = this.recording;
    const process = threads.process[thread];
    if (threads.name[thread] !== processes.name[process]) return threads.name[thread];
    return threads.tid[thread] === processes.pid[process] ? "" : (waits.tasks[thread] ?? "");
  }

  /** @param {number} thread */
  label(thread) {
    const { name, tid } = this.recording.threads;
    const own = this.ownName(thread);
    return `${name[thread]} ${tid[thread]}${own && own !== name[thread] ? ` (${own})` : ""}`;
  }

  /**
   * Such as "lock in serve".
   * @param {number} wait
   */
  reason(wait) {
    const { kinds, kind, sites, site } = this.recording.waits;
    return `${kinds[kind[wait]]}${sites[site[wait]] && ` in ${sites[site[wait]]}`}`;
  }

  /**
   * Adds up waits by their reasons, the greatest sum first.
   * @param {Iterable<number>} rows
   * @param {number} from
   * @param {number} to
   */
  byReason(rows, from, to) {
    const { time, length, weight, site, kind, kinds } = this.recording.waits;
    /** @type {Map<number, {total: number, longest: number, length: number}>} */
    const sums = new Map();
    for (const wait of rows) {
      const part = Math.min(to, time[wait] + length[wait]) - Math.max(from, time[wait]);
      if (part <= 0) continue;
      const key = site[wait] * kinds.length + kind[wait];
      const sum = sums.get(key) ?? { total: 0, longest: wait, length: 0 };
      sums.set(key, sum);
      sum.total += (1000 * weight[wait] * part) / length[wait];
      if (part > sum.length) [sum.longest, sum.length] = [wait, part];
    }
    return [...sums.values()].sort((a, b) => b.total - a.total);
  }

  /** @param {number} wait */
  waker(wait) {
    const { waits, threads } = this.recording;
    const [thread, site] = [waits.wakerThread[wait], waits.sites[waits.wakerSite[wait]]];
    if (!thread) return waits.enders[waits.ender[wait]];
    return `${threads.name[thread] ? this.label(thread) : "a thread that is not in this page"}${site && `, in ${site}`}`;
  }

  /** @param {number} thread */
  lane(thread) {
    if (!this.lanes.has(thread)) this.lanes.set(thread, this.makeLane(thread));
    return /** @type {Lane} */ (this.lanes.get(thread));
  }

  /** @param {number} thread */
  makeLane(thread) {
    const { clock, recording } = this;
    const { threads, waits, summary } = recording;
    const period = clock?.weight[0] ?? 0;
    const times = clock ? ((this.indexes.samples ??= indexBy(clock.thread)).get(thread) ?? []).map((row) => clock.time[row]) : [];
    const [first, last] = [Math.max(threads.start[thread], summary.start), Math.min(threads.end[thread], summary.end)];
    /** @type {Lane} */
    const lane = { start: [], end: [], state: [], wait: [] };
    let [now, next, gaps, unseen] = [first, 0, 0, 0];

    const add = (/** @type {number} */ end, /** @type {number} */ state, wait = -1) => {
      if (end <= now) return;
      if (state === NOT_RUNNING) gaps += end - now;
      lane.start.push(now);
      lane.end.push((now = end));
      lane.state.push(state);
      lane.wait.push(wait);
    };
    const addAwake = (/** @type {number} */ end) => {
      if (!clock) return add(end, UNKNOWN);
      // A sample stands for half a period on each side of it.
      for (let seen = now, covered = now; ; next++) {
        const isLast = !(times[next] < end);
        const time = isLast ? end : times[next];
        if (time - seen > 1.5 * period) {
          add(covered, RUNNING);
          add(isLast ? end : time - period / 2, NOT_RUNNING);
        }
        if (isLast) return add(end, RUNNING);
        if (time >= seen) [seen, covered] = [time, time + period / 2];
      }
    };
    for (const wait of this.waitsOf(thread)) {
      addAwake(waits.time[wait]);
      add(waits.time[wait] + waits.length[wait], STATES.length + waits.kind[wait], wait);
      unseen += 1000 * waits.weight[wait] - waits.length[wait];
    }
    addAwake(last);

    // The total is of its whole life, so it says little about a part of that.
    const isWhole = last - first >= MOSTLY * (threads.end[thread] - threads.start[thread]);
    const runnable = threads.runnable[thread];
    const mayBeBlocked = waits.isRecorded ? unseen : gaps - runnable;
    const isRunnable = runnable >= MOSTLY * gaps && (waits.isRecorded ? unseen <= (1 - MOSTLY) * gaps : isWhole);
    const cause = isRunnable ? RUNNABLE : mayBeBlocked >= MOSTLY * gaps ? BLOCKED : NOT_RUNNING;
    lane.state = lane.state.map((state) => (state === NOT_RUNNING ? cause : state));
    return lane;
  }
}
