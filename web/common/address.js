// Keeps a page's state in the fragment of its URL, so that Reload, Back and a copied link restore it.

/** Browsers refuse to change the history much more often than this, in milliseconds. */
const WRITE_INTERVAL = 200;

/** @typedef {Record<string, string | number | boolean | number[]>} State */

/**
 * Reads a value of the same type as `usual`. Anyone may have typed the text.
 * @param {string} text
 * @param {State[string]} usual
 */
function parse(text, usual) {
  if (typeof usual === "string") return text;
  if (typeof usual === "boolean") return text === "1";
  const numbers = text.split("_").filter(Boolean).map(Number);
  if (!numbers.every(Number.isSafeInteger)) return usual;
  return Array.isArray(usual) ? numbers : (numbers[0] ?? usual);
}

/** @param {State[string]} value */
function spell(value) {
  return Array.isArray(value) ? value.join("_") : typeof value === "string" ? value : String(Number(value));
}

/** @template {State} Own */
export class Address {
  /**
   * @param {Own} defaults Every member, with the value that the URL leaves out. Numbers are integers.
   * @param {(state: Own) => void} restore Called when the user goes to another state.
   */
  constructor(defaults, restore) {
    this.defaults = defaults;
    this.gesture = "";
    /** The fragment that is yet to be written. */
    this.pending = "";
    addEventListener("hashchange", () => {
      this.gesture = this.pending = "";
      restore(this.read());
    });
  }

  /** @returns {Own} */
  read() {
    const given = new URLSearchParams(location.hash.slice(1));
    const members = Object.entries(this.defaults).map(([name, usual]) => [
      name,
      given.has(name) ? parse(given.get(name) ?? "", usual) : usual,
    ]);
    return Object.fromEntries(members);
  }

  /**
   * @param {Own} state
   * @param {string} gesture Changes in a row that name the same one, such as "pan", are one step for Back.
   */
  write(state, gesture = "") {
    const unusual = Object.keys(this.defaults).filter((name) => spell(state[name]) !== spell(this.defaults[name]));
    const fragment = `#${new URLSearchParams(unusual.map((name) => [name, spell(state[name])]))}`;
    if (fragment === (this.pending || location.hash || "#")) return;
    if (gesture && gesture === this.gesture) {
      if (!this.pending) setTimeout(() => this.flush(), WRITE_INTERVAL);
      this.pending = fragment;
    } else {
      this.flush();
      history.pushState(null, "", fragment);
      this.gesture = gesture;
    }
  }

  flush() {
    if (this.pending) history.replaceState(null, "", this.pending);
    this.pending = "";
  }

  /** The URL of what is shown now. */
  link() {
    this.flush();
    return location.href;
  }
}
