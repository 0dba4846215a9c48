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
const { unit, microseconds } = byId("frames").dataset;
let zoomed = flameFrames[0];

/** @param {Frame} frame The part of it that is in view, in samples from the left edge. */
function inView(frame) {
  const start = Math.max(frame.start, zoomed.start) - zoomed.start;
  const end = Math.min(frame.end, zoomed.end) - zoomed.start;
  return { start, end: Math.max(start, end) };
}

/** @param {string} text A regular expression, or plain text such as `operator[]`. */
function matcher(text) {
  const lower = text.toLowerCase();
  /** @type {RegExp | undefined} */
  let pattern;
  try {
    pattern = new RegExp(text, "i");
  } catch {
    // It still matches as plain text.
  }
  return (/** @type {string} */ name) =>
    text !== "" && (name.toLowerCase().includes(lower) || Boolean(pattern?.test(name)));
}

function search() {
  const text = searchBox.value.trim();
  const matches = matcher(text);
  let samples = 0;
  let countedTo = 0;
  for (const frame of flameFrames) {
    const isMatch = frame !== flameFrames[0] && matches(frame.name);
    frame.element.classList.toggle("match", isMatch);
    const { start, end } = inView(frame);
    if (isMatch && end > start && start >= countedTo) {
      samples += end - start;
      countedTo = end;
    }
  }
  const share = zoomed ? (100 * samples) / (zoomed.end - zoomed.start) : 0;
  const time = samples >= 1e6 ? `${(samples / 1e6).toFixed(2)} s` : `${(samples / 1e3).toFixed(1)} ms`;
  const amount = microseconds === undefined ? `${samples} ${unit}` : `${time} of waits`;
  byId("matched").textContent = text && `${amount} match, ${share.toFixed(1)}%`;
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
  search();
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
}
searchBox.addEventListener("input", search);
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && flameFrames.length > 0) {
    searchBox.value = "";
    zoom(flameFrames[0]);
  } else if (event.key === "/" && document.activeElement !== searchBox) {
    event.preventDefault();
    searchBox.focus();
  }
});
