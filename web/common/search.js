// Finds text or a regular expression in lists of texts. An expression can take any length of time,
// so it runs in a worker, which is ended if it takes too long.

const LIMIT_MS = 3000;

/**
 * @typedef {object} Found
 * @property {Record<string, Uint8Array>} matches For each list, 1 for each text that matches.
 * @property {string} note For the user, if the expression was too slow and only plain text was matched.
 */

/** @param {string} text Such as `^parse_`, or plain text such as `operator[]`. */
function patternOf(text) {
  if (!/[\\^$.*+?()[\]{}|]/.test(text)) return undefined;
  try {
    // A leading .* changes no result, but is tried from every position.
    return new RegExp(text.replace(/^(\.\*\??)+/, ""), "im");
  } catch {
    return undefined;
  }
}

/** @param {string} name Gives a search for just that. */
export function exactly(name) {
  return `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
}

export class Search {
  /** @param {() => Record<string, string[]>} makeLists Called at the first search. */
  constructor(makeLists) {
    this.makeLists = makeLists;
    /** @type {Record<string, string[]> | undefined} */
    this.made = undefined;
    /** @type {Worker | undefined} */
    this.worker = undefined;
    this.latest = 0;
    /** @type {Promise<unknown>} */
    this.running = Promise.resolve();
  }

  get lists() {
    return (this.made ??= this.makeLists());
  }

  /**
   * @param {string} text
   * @returns {Promise<Found | undefined>} Nothing if a later search has taken its place.
   */
  async find(text) {
    const number = ++this.latest;
    const pattern = patternOf(text);
    if (!pattern) return { matches: this.findPlain(text), note: "" };
    const job = this.running.then(() => (number === this.latest ? this.ask(text, pattern) : undefined));
    this.running = job;
    const matches = await job;
    if (number !== this.latest) return undefined;
    return matches
      ? { matches, note: "" }
      : { matches: this.findPlain(text), note: "as plain text, since the expression was too slow" };
  }

  /** @returns {undefined} */
  cancel() {
    this.latest++;
  }

  /** @param {string} text */
  findPlain(text) {
    const lower = text.toLowerCase();
    const test = (/** @type {string} */ each) => Number(each.toLowerCase().includes(lower));
    return Object.fromEntries(Object.entries(this.lists).map(([name, texts]) => [name, Uint8Array.from(texts, test)]));
  }

  /**
   * @param {string} text
   * @param {RegExp} pattern
   * @returns {Promise<Found["matches"] | undefined>}
   */
  ask(text, pattern) {
    const lists = this.worker ? {} : this.lists;
    const worker = (this.worker ??= new Worker(import.meta.resolve("common/search_worker.js")));
    return new Promise((resolve) => {
      const giveUp = () => {
        clearTimeout(timer);
        worker.terminate();
        resolve((this.worker = undefined));
      };
      const timer = setTimeout(giveUp, LIMIT_MS);
      worker.onerror = giveUp;
      worker.onmessage = ({ data }) => {
        clearTimeout(timer);
        resolve(data);
      };
      try {
        worker.postMessage({ lists, text, pattern });
      } catch {
        // The texts are too large to send.
        giveUp();
      }
    });
  }
}
