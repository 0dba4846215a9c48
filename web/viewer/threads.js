// What each thread was doing, from moment to moment. lanes.js works that out; this indexes and words it.

import { firstIndex } from "common/data.js";
import { makeLane } from "viewer/lanes.js";
/** @import { Lane } from "viewer/lanes.js" */
/** @import { Recording } from "viewer/recording.js" */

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
    const all = ((this.indexes.threads ??= indexBy(threads.process)).get(process) ?? []).filter(
      (id) => threads.shown[id],
    );
    const activity = all.map((id) =>
      this.waitsOf(id).reduce(
        (sum, wait) => sum + waits.holdsUp[waits.kind[wait]] * waits.length[wait],
        threads.cpu[id],
      ),
    );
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

  /**
   * When a lock that was held for long is released, its waiters get it in turn, each woken by the one
   * before. So while the waker spent most of a wait blocked in the same function, this goes on to that
   * wait, as the report does. The waker of the one that it gives is to blame.
   * @param {number} wait
   */
  origin(wait) {
    const { time, length, site, kind, holdsUp, wakerThread } = this.recording.waits;
    const end = (/** @type {number} */ each) => time[each] + length[each];
    for (let last = wait; ;) {
      const own = this.waitsOf(wakerThread[last]);
      const before = own[firstIndex(own.length, (i) => end(own[i]) >= end(last)) - 1];
      const isConvoy = holdsUp[kind[before]] && wakerThread[before] && site[before] === site[last];
      if (!isConvoy || end(before) - Math.max(time[before], time[last]) <= length[last] / 2) return last;
      last = before;
    }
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
    const { clock, recording } = this;
    let lane = this.lanes.get(thread);
    if (lane) return lane;
    const rows = clock && ((this.indexes.samples ??= indexBy(clock.thread)).get(thread) ?? []);
    const samples = rows && { times: rows.map((row) => clock.time[row]), period: clock.weight[0] };
    this.lanes.set(thread, (lane = makeLane(recording, thread, this.waitsOf(thread), samples)));
    return lane;
  }
}
