// Numbers and names as a person reads them.

/** @param {number} value */
function threeDigits(value) {
  return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);
}

/** @param {number} nanoseconds */
export function duration(nanoseconds) {
  const seconds = Math.floor(nanoseconds / 1e9);
  const pair = (/** @type {number} */ value) => String(value % 60).padStart(2, "0");
  if (seconds >= 3600) return `${Math.floor(seconds / 3600)}h${pair(Math.floor(seconds / 60))}m`;
  if (seconds >= 100) return `${Math.floor(seconds / 60)}m${pair(seconds)}s`;
  if (seconds >= 1) return `${threeDigits(nanoseconds / 1e9)} s`;
  if (nanoseconds >= 1e6 || nanoseconds === 0) return `${threeDigits(nanoseconds / 1e6)} ms`;
  return `${threeDigits(nanoseconds / 1e3)} µs`;
}

/**
 * A moment, with the digits that tell it from one `step` later.
 * @param {number} nanoseconds
 * @param {number} step
 */
export function moment(nanoseconds, step) {
  const digits = Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(step) - 1e-9)));
  return `${(nanoseconds / 1e9).toFixed(digits)} s`;
}

/** @param {number} size */
export function bytes(size) {
  const power = size >= 999.5e6 ? 3 : size >= 999.5e3 ? 2 : 1;
  return `${threeDigits(size / 1000 ** power)} ${["kB", "MB", "GB"][power - 1]}`;
}

/** @param {number} value */
export function count(value) {
  return value.toLocaleString("en-US");
}

/**
 * @param {number} value
 * @param {string} one
 */
export function counted(value, one, many = `${one}s`) {
  return `${count(value)} ${value === 1 ? one : many}`;
}

/**
 * Shows control characters, and those that reorder text, as the command line tools do.
 * @param {string} text
 */
export function printable(text) {
  const escape = (/** @type {string} */ each) =>
    [...new TextEncoder().encode(each)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("");
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, escape);
}

/**
 * "100%" is only for all of it, and "0%" for none.
 * @param {number} part
 * @param {number} whole
 */
export function percent(part, whole) {
  if (part === 0 || whole === 0) return "0%";
  if (part === whole) return "100%";
  const value = (100 * part) / whole;
  return value < 0.05 ? "<0.1%" : `${Math.min(value, 99.9).toFixed(1)}%`;
}

/**
 * Takes apart a name like `long com.example.Cart.total(int)`, by the rules of src/model/method_name.h.
 * @param {string} name
 * @returns {{result: string, parts: string[], parameters: string} | undefined} Nothing for other names.
 */
export function parseMethod(name) {
  const typed = /^([^ (]* )?([^ :(]+)(\([^)]*\))$/.exec(name);
  const [, result = "", bare, parameters = ""] = typed ?? /^()([^ :(]+)$/.exec(name) ?? [];
  const parts = bare?.split(".") ?? [];
  if (parts.length < 2 || !/^\D/.test(parts[parts.length - 1])) return undefined;
  return typed || /^[A-Z]|\$/.test(parts.slice(-2).join(".")) ? { result, parts, parameters } : undefined;
}

/**
 * The longest form of a method's name that fits, or else the method alone. Other names stay as they are.
 * @param {string} name
 * @param {(text: string) => boolean} fits
 */
export function fitMethod(name, fits) {
  const all = parseMethod(name)?.parts;
  if (!all) return name;
  const parts = all.slice(1).slice(-32);
  const forms = [name, all.join("."), ...parts.slice(0, -1).map((_, first) => `…${parts.slice(first).join(".")}`)];
  return forms.find(fits) ?? parts[parts.length - 1];
}
