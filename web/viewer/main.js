// Starts the page, and connects its buttons and keys.

import { followTheme } from "common/colours.js";
import { readData } from "common/data.js";
import { byId, handleKey, makeCopy } from "common/dom.js";
import { expand } from "viewer/recording.js";
import { followPointer, selectionKeys, viewKeys } from "viewer/timeline_input.js";
import { Viewer } from "viewer/viewer.js";

/** @param {Viewer} viewer */
function connect(viewer) {
  const { timeline, finder } = viewer;
  const help = /** @type {HTMLDialogElement} */ (byId("help"));
  const buttons = {
    theme: followTheme(() => viewer.recolour()),
    "help-button": () => help.showModal(),
    help: () => help.close(),
    fit: () => timeline.zoomTo(0),
    clear: () => viewer.clear(),
    alone: () => viewer.change({ alone: true }),
    below: () => viewer.change({ alone: false }),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
  makeCopy(byId("link"), () => viewer.address.link());
  followPointer(timeline);

  const keys = {
    ...viewKeys(viewer),
    i: () => byId("invert").click(),
    t: buttons.theme,
    "?": buttons["help-button"],
    "/": () => finder.box.select(),
    escape: () => viewer.back(),
  };
  const leaveSearch = () => {
    finder.box.blur();
    viewer.back();
  };
  document.addEventListener("keydown", (event) => {
    const { target } = event;
    if (target === finder.box)
      handleKey(event, { enter: () => finder.next(event.shiftKey ? -1 : 1), escape: leaveSearch });
    if (help.open || target instanceof HTMLInputElement || target instanceof HTMLSelectElement) return;
    const isOnTimeline = target === timeline.surface.canvas || target === document.body;
    handleKey(event, isOnTimeline ? { ...keys, ...selectionKeys(viewer) } : keys);
  });
}

/** @param {Viewer} viewer */
function connectSplitter({ timeline }) {
  const splitter = byId("splitter");
  const panels = /** @type {HTMLElement} */ (splitter.parentElement);
  const moveTo = (/** @type {number} */ y) =>
    panels.style.setProperty("--top", `${Math.max(15, Math.min((100 * y) / panels.offsetHeight, 85))}%`);
  const step = (/** @type {number} */ pixels) => () => moveTo(byId("timeline-panel").offsetHeight + pixels);
  splitter.addEventListener("pointerdown", (event) => splitter.setPointerCapture(event.pointerId));
  splitter.addEventListener(
    "pointermove",
    (event) => splitter.hasPointerCapture(event.pointerId) && moveTo(event.pageY - panels.offsetTop),
  );
  splitter.addEventListener("keydown", (event) => handleKey(event, { arrowup: step(-40), arrowdown: step(40) }));
  // A recording of a few processes leaves most of the room to its stacks.
  panels.style.setProperty("--top", `clamp(40%, ${60 + timeline.head + 26 * timeline.lines.length}px, 52%)`);
}

const data = await readData();
if (data) {
  const viewer = new Viewer(expand(data));
  const { calls, build, processes } = viewer.recording;
  byId("call-key").hidden = calls.start.length === 0;
  byId("chain-key").hidden = !build?.onPath.length;
  byId("failed-key").hidden = !processes.failed.includes(1);
  connect(viewer);
  connectSplitter(viewer);
  viewer.recolour();
  // For the console, and for tests.
  Object.assign(window, { viewer });
}
