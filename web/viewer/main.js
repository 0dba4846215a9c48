// Starts the page, and connects its buttons and keys.

import { byId } from "viewer/dom.js";
import { unpack } from "viewer/recording.js";
import { Viewer } from "viewer/viewer.js";

const root = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
root.classList.toggle("dark", prefersDark.matches);

const recording = await unpack(byId("recording").textContent ?? "").catch((error) => {
  byId("title").textContent = `This page is damaged, or too large for this browser: ${error}`;
  throw error;
});
const viewer = new Viewer(recording);
const { timeline, searchBox } = viewer;
const help = /** @type {HTMLDialogElement} */ (byId("help"));

/** @param {boolean} [isDark] Otherwise the other one. */
function setTheme(isDark) {
  root.classList.toggle("dark", isDark);
  viewer.recolour();
}

/** @type {Record<string, () => void>} */
const buttons = {
  theme: () => setTheme(),
  "help-button": () => help.showModal(),
  help: () => help.close(),
  fit: () => timeline.zoomTo(0),
  invert: () => viewer.invert(),
  "on-cpu": () => viewer.setMetric(false),
  "off-cpu": () => viewer.setMetric(true),
  clear: () => viewer.clear(),
  alone: () => viewer.setReach(false),
  below: () => viewer.setReach(true),
};

/** @type {Record<string, () => void>} */
const keys = {
  w: () => timeline.zoom(1.5),
  s: () => timeline.zoom(1 / 1.5),
  "+": () => timeline.zoom(1.5),
  "-": () => timeline.zoom(1 / 1.5),
  a: () => timeline.pan(-120),
  d: () => timeline.pan(120),
  f: () => viewer.zoomToSelection(),
  0: buttons.fit,
  i: buttons.invert,
  t: buttons.theme,
  "?": buttons["help-button"],
  "/": () => searchBox.select(),
  arrowup: () => viewer.step("parent"),
  arrowdown: () => viewer.step("child"),
  arrowleft: () => viewer.step("previous"),
  arrowright: () => viewer.step("next"),
  escape: () => viewer.back(),
};

for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
searchBox.addEventListener("input", () => viewer.search());

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || help.open) return;
  const key = event.key.toLowerCase();
  const isTyping = event.target === searchBox;
  if (isTyping && key === "enter") viewer.nextMatch(event.shiftKey ? -1 : 1);
  if ((isTyping && key !== "escape") || !Object.hasOwn(keys, key)) return;
  event.preventDefault();
  if (isTyping) searchBox.blur();
  keys[key]();
});

const splitter = byId("splitter");
const panels = /** @type {HTMLElement} */ (splitter.parentElement);
splitter.addEventListener("pointerdown", (event) => splitter.setPointerCapture(event.pointerId));
splitter.addEventListener("pointermove", (event) => {
  if (!splitter.hasPointerCapture(event.pointerId)) return;
  const share = (100 * (event.clientY - panels.offsetTop)) / panels.offsetHeight;
  panels.style.setProperty("--top", `${Math.max(15, Math.min(share, 85))}%`);
});

// A recording of a few processes leaves most of the room to its stacks.
panels.style.setProperty("--top", `clamp(36%, ${130 + 26 * viewer.layout.rows.length}px, 52%)`);

// For the console, and for tests.
Object.assign(window, { viewer });
