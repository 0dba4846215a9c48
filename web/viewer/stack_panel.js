// The lower panel: the stacks, one function or the calls, and the choices above them.

import { frameColour } from "common/colours.js";
import { button, byId, swatch } from "common/dom.js";
import { Flame } from "common/flame.js";
import { counted, moment } from "common/format.js";
import { CallTable } from "viewer/calls.js";
import { FunctionView } from "viewer/function_view.js";
import { downward, subjectOf, upward } from "viewer/graphs.js";
import { amount, explainEmptiness, metricNames } from "viewer/metrics.js";
/** @import { Frame } from "viewer/graphs.js" */
/** @import { Changed, Viewer } from "viewer/viewer.js" */

const TABS = ["stacks", "function", "calls"];
const KINDS = { user: "native", inlined: "inlined", kernel: "kernel", jit: "managed" };
/** The members of the state that say which rows are counted. */
export const SELECTION = /** @type {const} */ (["process", "alone", "thread", "range", "metric", "hide"]);

export class StackPanel {
  /** @param {Viewer} viewer */
  constructor(viewer) {
    const { recording } = viewer;
    this.viewer = viewer;
    this.flame = new Flame(byId("flame"), subjectOf(viewer, "zoom"));
    /** @type {Frame | undefined} */
    this.root = undefined;
    this.functionView = new FunctionView(viewer);
    this.calls = new CallTable(viewer);

    for (const tab of TABS) byId(`tab-${tab}`).addEventListener("click", () => viewer.change({ tab }));
    byId("tab-calls").hidden = recording.calls.start.length === 0;
    this.metric = /** @type {HTMLSelectElement} */ (byId("metric"));
    for (const name of metricNames(recording)) this.metric.add(new Option(name, name));
    this.metric.addEventListener("change", () => viewer.change({ metric: this.metric.value, zoom: [] }));
    byId("invert").addEventListener("click", () =>
      viewer.change({ invert: !viewer.state.invert, zoom: [], tab: "stacks" }),
    );
    byId("fold").addEventListener("click", () => viewer.change({ fold: !viewer.state.fold }));

    for (const [kind, name] of Object.entries(KINDS)) {
      const toggle = button(name, () => {
        const hidden = viewer.state.hide.split("_");
        viewer.change({
          hide: (hidden.includes(kind) ? hidden.filter((each) => each !== kind) : [...hidden, kind]).join("_"),
        });
      });
      const isThere =
        kind === "inlined" ? recording.places.isInlined.includes(1) : recording.functions.kind.includes(kind);
      Object.assign(toggle, {
        id: `kind-${kind}`,
        hidden: !isThere,
        title: `Show ${name} frames, or count them in their callers`,
      });
      toggle.prepend(swatch(""));
      byId("kinds").append(toggle);
    }
  }

  recolour() {
    for (const kind of Object.keys(KINDS))
      byId(`kind-${kind}`).firstElementChild?.replaceWith(swatch(frameColour(kind)));
    for (const { surface } of [this.flame, this.functionView.callers, this.functionView.callees]) surface.redraw();
  }

  describeSelection() {
    const { state, stacks, recording, layout, threads } = this.viewer;
    const { process, thread, range, alone } = state;
    const { metric } = stacks;
    const below = !alone && layout.children[process].length > 0 ? " and below" : "";
    const who = thread
      ? ` of thread ${threads.label(thread)}`
      : process
        ? ` of ${recording.processes.label[process]}${below}`
        : "";
    const when =
      range.length > 0 ? `, from ${range.map((time) => moment(time, (range[1] - range[0]) / 100)).join(" to ")}` : "";
    if (state.tab === "calls") return who || when ? `Calls${who}${when}` : "";
    const weight = metric.isClock || metric.name === "calls" ? "" : ` (${amount(stacks.total, metric)})`;
    return `${counted(stacks.count, metric.rows.slice(0, -1))}${weight}${who}${when}${(metric.leftOut && `; of the whole page, ${metric.leftOut}`) || ""}`;
  }

  /** @param {Changed} changed */
  update(changed) {
    const { state, stacks, recording } = this.viewer;
    const { tab } = state;
    for (const each of TABS) {
      byId(`tab-${each}`).ariaPressed = String(each === tab);
      byId(`${each}-view`).hidden = each !== tab;
    }
    document.body.dataset.tab = tab;
    /** @type {HTMLButtonElement} */ (byId("tab-function")).disabled = !state.function;
    this.metric.value = state.metric;
    this.metric.hidden = this.metric.length < 2 || tab === "calls";
    byId("invert").ariaPressed = String(state.invert);
    byId("fold").ariaPressed = String(state.fold);
    for (const kind of Object.keys(KINDS))
      byId(`kind-${kind}`).ariaPressed = String(!state.hide.split("_").includes(kind));
    byId("selected").textContent = this.describeSelection();

    // What is hidden is brought up to date when its tab is chosen.
    const isStale = changed("tab", ...SELECTION);
    if (tab === "stacks") {
      if (!this.root || isStale || changed("invert", "fold"))
        this.root = (state.invert ? upward : downward)(stacks, 0, state.fold);
      if (isStale || changed("invert", "fold", "zoom")) this.flame.show(this.root, state.zoom);
      byId("nothing").hidden = stacks.total > 0;
      byId("nothing").textContent = explainEmptiness(recording, stacks.metric);
    } else if (tab === "function") {
      if (isStale || changed("function", "fold")) this.functionView.update();
      if (isStale || changed("function", "fold", "callers", "callees")) this.functionView.zoom();
    } else if (isStale || changed("probe", "filter", "failed", "sort")) {
      this.calls.update();
    } else {
      this.calls.grid.reveal();
    }
  }
}
