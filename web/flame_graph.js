// Zoom and search for the flame graph that src/export/svg.c draws.
"use strict";

const VISIBLE_PERCENT = 0.02;
const NAMED_PERCENT = 1.2;

/**
 * @typedef {object} Frame
 * @property {SVGElement} element
 * @property {SVGTextElement} text
 * @property {string} name
 * @property {number} start The samples to its left.
 * @property {number} end
 * @property {number} y
 */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** @type {Frame[]} Each comes before its callees. */
const flameFrames = Array.from(byId("frames").children, (child) => {
  const element = /** @type {SVGElement} */ (child);
  const start = Number(element.dataset.start);
  const text = /** @type {SVGTextElement} */ (element.querySelector("text"));
  return {
    element,
    text,
    name: text.dataset.name ?? text.textContent ?? "",
    start,
    end: start + Number(element.dataset.samples),
    y: Number(element.getAttribute("y")),
  };
});
const { unit = "", unitNs, waits, partial } = byId("frames").dataset;
let zoomed = flameFrames[0];
/** @type {{matches: boolean[], note: string} | undefined} For each frame, whether the search found it. */
let found;

/** @param {Frame} frame The part of it that is in view, in samples from the left edge. */
function inView(frame) {
  const start = Math.max(frame.start, zoomed.start) - zoomed.start;
  const end = Math.min(frame.end, zoomed.end) - zoomed.start;
  return { start, end: Math.max(start, end) };
}

/**
 * A frame's amount in each recording.
 * @param {Frame} frame
 */
function amountsOf({ element: { dataset } }) {
  return (dataset.old === undefined ? [dataset.samples] : [dataset.old, dataset.new]).map(Number);
}

/** @param {number} amount */
function spell(amount) {
  const time = amount * Number(unitNs);
  if (unitNs === "0") return `${amount} ${amount === 1 ? unit.replace(/^(sample|call)s$/, "$1") : unit}`;
  if (time >= 1e9) return `${(time / 1e9).toFixed(2)} s`;
  return time >= 1e6 || time === 0 ? `${(time / 1e6).toFixed(1)} ms` : `${(time / 1e3).toFixed(1)} µs`;
}

/** Marks what the last search found, and says how much that is of the frame that is zoomed to. */
function showMatches() {
  const wholes = amountsOf(zoomed);
  const sums = wholes.map(() => 0);
  let countedTo = 0;
  flameFrames.forEach((frame, index) => {
    const isMatch = index > 0 && Boolean(found?.matches[index]);
    frame.element.classList.toggle("match", isMatch);
    const { start, end } = inView(frame);
    if (!isMatch || end === start || start < countedTo) return;
    countedTo = end;
    amountsOf(frame.y < zoomed.y ? zoomed : frame).forEach((amount, side) => (sums[side] += amount));
  });
  const amounts = sums.map(spell);
  const shares = sums.map((sum, side) => `${((100 * sum) / (wholes[side] || 1)).toFixed(1)}%`);
  const total =
    sums.length > 1
      ? `${amounts[0]} (${shares[0]}) match before, ${amounts[1]} (${shares[1]}) after`
      : `${amounts[0]}${waits === undefined ? "" : " of waits"} match, ${shares[0]}`;
  // Frames that were left out of the file cannot be searched.
  byId("matched").textContent = found ? `${partial === undefined ? "" : "At least "}${total}${found.note}` : "";
}

/** @param {string} text Such as `^parse_`, or plain text such as `operator[]`. */
function patternOf(text) {
  if (!/[\\^$.*+?()[\]{}|]/.test(text)) return undefined;
  try {
    // A leading .* changes no result, but is tried from every position.
    return new RegExp(text.replace(/^(\.\*\??)+/, ""), "i");
  } catch {
    return undefined;
  }
}

// An expression can take any length of time, so it runs in a worker, which can be ended.
const WORKER = "onmessage = ({ data }) => postMessage(data.names.map((name) => data.pattern.test(name)))";
const PATTERN_LIMIT_MS = 3000;
let stopWorker = () => {};

function search() {
  stopWorker();
  const text = searchBox.value.trim();
  const lower = text.toLowerCase();
  const names = flameFrames.map(({ name }) => name);
  const finish = (/** @type {boolean[]} */ byPattern, note = "") => {
    stopWorker();
    found = text
      ? { matches: names.map((name, i) => byPattern[i] || name.toLowerCase().includes(lower)), note }
      : undefined;
    showMatches();
  };
  const pattern = patternOf(text);
  if (!pattern) return finish([]);

  found = undefined;
  byId("matched").textContent = "Searching…";
  const worker = new Worker(`data:text/javascript,${encodeURIComponent(WORKER)}`);
  const timer = setTimeout(() => finish([], ", as plain text: the expression was too slow"), PATTERN_LIMIT_MS);
  stopWorker = () => {
    clearTimeout(timer);
    worker.onmessage = worker.onerror = null;
    worker.terminate();
  };
  worker.onmessage = ({ data }) => finish(data);
  worker.onerror = () => finish([], ", as plain text: the expression could not be run");
  worker.postMessage({ names, pattern });
}

const ruler = /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));
ruler.font = "11.5px system-ui, sans-serif";

// A method's name loses its types and then its leading parts, as in src/model/method_name.h.
function fitMethods() {
  const graph = /** @type {SVGSVGElement} */ (zoomed.element.ownerSVGElement);
  const scale = graph.width.baseVal.value / (zoomed.end - zoomed.start);
  for (const frame of flameFrames) {
    const bare = frame.text.dataset.bare;
    if (!bare || frame.element.classList.contains("hidden") || frame.element.classList.contains("narrow")) continue;
    const { start, end } = inView(frame);
    const room = (end - start) * scale - 5;
    const parts = bare.split(".").slice(1).slice(-32);
    const forms = [frame.name, bare, ...parts.slice(0, -1).map((_, first) => `…${parts.slice(first).join(".")}`)];
    frame.text.textContent = forms.find((form) => ruler.measureText(form).width <= room) ?? parts[parts.length - 1];
  }
}

/** @param {Frame} target */
function zoom(target) {
  zoomed = target;
  const scale = 100 / (target.end - target.start);
  for (const frame of flameFrames) {
    const { start, end } = inView(frame);
    const width = (end - start) * scale;
    const classes = frame.element.classList;
    classes.toggle("hidden", width < VISIBLE_PERCENT);
    classes.toggle("narrow", width < NAMED_PERCENT);
    classes.toggle("ancestor", frame.y < target.y);
    if (width >= VISIBLE_PERCENT) {
      frame.element.setAttribute("x", `${start * scale}%`);
      frame.element.setAttribute("width", `${width}%`);
    }
  }
  fitMethods();
  showMatches();
}

for (const frame of flameFrames) {
  frame.element.addEventListener("click", () => zoom(frame));
  frame.element.addEventListener("mouseover", () => {
    byId("details").textContent = frame.element.querySelector("title")?.textContent ?? "";
  });
}
if (zoomed) {
  fitMethods();
  window.addEventListener("resize", fitMethods);
  searchBox.addEventListener("input", search);
}
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && flameFrames.length > 0) {
    searchBox.value = "";
    search();
    zoom(flameFrames[0]);
  } else if (event.key === "/" && document.activeElement !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  }
});
