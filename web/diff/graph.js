// The differential flame graph: red where a frame grew, and blue where it shrank.

import { byId } from "common/dom.js";
import { Flame } from "common/flame.js";
import { MARGIN, ROW } from "common/flame_layout.js";
import { counted, percent } from "common/format.js";
import { figures, growth, SIDES } from "diff/changes.js";
/** @import { Amounts } from "diff/changes.js" */
/** @import { Frame, Stacks } from "diff/stacks.js" */

/** @type {Record<string, string>} */
const KINDS = { program: "A program", kernel: "In the kernel", inlined: "Inlined" };

/** @param {number} share Of a frame that has changed, from -1 if it has gone to 1 if it is new. */
function changeColour(share) {
  const strength = Math.sqrt(Math.abs(share));
  const lightness = document.documentElement.classList.contains("dark") ? 70 - 6 * strength : 89 - 22 * strength;
  return `hsl(${share > 0 ? 6 : 212} ${88 * strength}% ${lightness}%)`;
}

export class Graph {
  /**
   * @param {Stacks} stacks
   * @param {number} unitNs
   * @param {{zoom: (keys: number[]) => void, choose: (frame: Frame) => void}} listener
   */
  constructor(stacks, unitNs, listener) {
    this.stacks = stacks;
    this.unitNs = unitNs;
    /** @type {Uint8Array | undefined} By label. */
    this.marked = undefined;
    /** @type {Flame<Frame>} */
    this.flame = new Flame(byId("flame"), {
      ...listener,
      name: (frame) => stacks.names[frame.key],
      colour: (frame) => changeColour(growth(frame) / (frame.total || 1)),
      describe: (frame) => [
        stacks.names[frame.key],
        KINDS[stacks.labels.kind[frame.key]] ?? "",
        `With callees: ${this.compare(frame)}`,
      ],
      isMatch: (frame) => this.marked && frame !== stacks.root && Boolean(this.marked[frame.key]),
    });
    this.recolour();
  }

  /**
   * Each amount with its share of its own recording, and the change.
   * @param {Amounts} amounts
   */
  compare(amounts) {
    const spelt = figures(amounts, this.unitNs);
    const [old, now] = SIDES.map(
      (side) => `${spelt[side]} (${percent(amounts[side], this.stacks.root[side])} of ${side})`,
    );
    return [`${old} → ${now}`, spelt.change, spelt.share].filter(Boolean).join(", ");
  }

  /**
   * @param {number[]} zoom
   * @param {Uint8Array | undefined} marked The labels to pick out.
   * @param {string} what They are, such as "Matches".
   */
  show(zoom, marked, what) {
    const { stacks } = this;
    this.marked = marked;
    this.flame.show(stacks.root, zoom);
    const nodes = marked ? stacks.outermost(marked) : [];
    const found = nodes.length
      ? `${what}, with callees, in ${counted(nodes.length, "place")}: ${this.compare(stacks.sum(nodes))}`
      : `${what}: in no stack.`;
    const usual = stacks.root.total
      ? "A stack's width is the larger of its two amounts. Click to zoom; double-click to find in the table."
      : "Neither recording has a stack.";
    Object.assign(byId("matches"), { textContent: marked ? found : usual, className: marked ? "grow" : "grow faint" });
  }

  /**
   * Brings a row of frames into view, with some of its callers.
   * @param {number} depth
   */
  reveal(depth) {
    const { surface } = this.flame;
    // How far it can scroll is known only once it is drawn.
    surface.drawNow();
    surface.scrollTo(MARGIN + depth * ROW - 0.7 * surface.stage.clientHeight);
  }

  recolour() {
    byId("grew").style.background = changeColour(1);
    byId("shrank").style.background = changeColour(-1);
    this.flame.surface.redraw();
  }
}
