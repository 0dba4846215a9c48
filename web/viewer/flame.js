// The flame graph, with its root at the top.

import { frameColour } from "viewer/colours.js";
import { showTip, Surface } from "viewer/dom.js";
import { amount, count, duration, fitMethod, percent } from "viewer/format.js";
/** @import { Box, Stacks } from "viewer/stacks.js" */

const ROW = 18;
const MARGIN = 8;
const NARROWEST = 0.5;

/** @typedef {{box: Box, x: number, y: number, width: number, isAbove: boolean}} Placed */

export class Flame {
  /** @param {Stacks} stacks */
  constructor(stacks) {
    this.stacks = stacks;
    this.zoomed = stacks.fromRoot();
    /** @type {Uint8Array | undefined} Which labels the search has found. */
    this.matches = undefined;
    /** @type {Placed[]} */
    this.placed = [];
    this.surface = new Surface("flame", (pen) => this.paint(pen));

    const { canvas } = this.surface;
    canvas.addEventListener("click", (event) => this.zoom(this.at(event)?.box ?? this.zoomed));
    canvas.addEventListener("pointermove", (event) => {
      const found = this.at(event);
      canvas.style.cursor = found ? "pointer" : "";
      showTip(event, found ? this.describe(found.box) : []);
    });
    canvas.addEventListener("wheel", (event) => this.surface.scrollTo(this.surface.scrolled + event.deltaY), { passive: true });
  }

  /** @param {Box} root */
  show(root) {
    this.zoom(root);
    this.surface.scrollTo(0);
  }

  /** @param {Box} box */
  zoom(box) {
    this.zoomed = box;
    this.surface.redraw();
  }

  /** @param {Box} box */
  name(box) {
    const { labels, nodes } = this.stacks.recording;
    return labels.name[nodes.label[box.node]];
  }

  /** @param {MouseEvent} event */
  at({ offsetX, offsetY }) {
    const y = offsetY + this.surface.scrolled;
    return this.placed.find(
      (each) => y >= each.y && y < each.y + ROW && offsetX >= each.x && offsetX < each.x + each.width,
    );
  }

  /** @param {Box} box */
  describe(box) {
    const { labels, nodes, files, summary } = this.stacks.recording;
    const kind = this.stacks.kind(box.node);
    const object = labels.object[nodes.label[box.node]];
    const file = files[nodes.file[box.node]];
    const self = box.self > 0 ? `; ${summary.isOffCpu ? duration(1000 * box.self) : count(box.self)} in itself` : "";
    return [
      this.name(box),
      kind === "incomplete" ? "The walk of these stacks did not reach their root." : "",
      object && `${kind === "inlined" ? "inlined in " : ""}${object}`,
      file && `${file}:${nodes.line[box.node]}, most often in the whole recording`,
      `${amount(box.total, summary)}, ${percent(box.total, this.stacks.total[0])}${self}`,
    ];
  }

  place() {
    const width = this.surface.width - 2 * MARGIN;
    /** @type {Box[]} */
    const above = [];
    for (let box = this.zoomed.parent; box; box = box.parent) above.unshift(box);
    const top = (/** @type {number} */ depth) => MARGIN + depth * ROW;
    this.placed = above.map((box, depth) => ({ box, x: MARGIN, y: top(depth), width, isAbove: true }));
    if (this.zoomed.total === 0) return;

    this.placed.push({ box: this.zoomed, x: MARGIN, y: top(above.length), width, isAbove: false });
    const scale = width / this.zoomed.total;
    for (let i = above.length; i < this.placed.length; i++) {
      let { x } = this.placed[i];
      for (const box of this.placed[i].box.children()) {
        if (box.total * scale < NARROWEST) break;
        this.placed.push({ box, x, y: this.placed[i].y + ROW, width: box.total * scale, isAbove: false });
        x += box.total * scale;
      }
    }
  }

  /** @param {CanvasRenderingContext2D} pen */
  paint(pen) {
    const { surface, stacks } = this;
    const [ink, match] = [surface.colour("ink"), surface.colour("match")];
    this.place();
    surface.contentHeight = (this.placed.at(-1)?.y ?? 0) + ROW + MARGIN;
    surface.scrolled = Math.min(surface.scrolled, surface.overflow);

    for (const { box, x, y, width, isAbove } of this.placed) {
      const top = y - surface.scrolled;
      if (top < -ROW || top > surface.height) continue;
      const isMatch = this.matches?.[stacks.recording.nodes.label[box.node]];
      pen.globalAlpha = isAbove ? 0.5 : this.matches && !isMatch ? 0.55 : 1;
      pen.fillStyle = isMatch ? match : frameColour(stacks.kind(box.node), this.name(box));
      pen.beginPath();
      pen.roundRect(x, top, Math.max(width - 1, width / 2), ROW - 1, 2);
      pen.fill();
      pen.fillStyle = isMatch ? "#fff" : ink;
      const room = width - 8;
      const fits = (/** @type {string} */ text) => pen.measureText(text).width <= room;
      if (room > 0) surface.write(fitMethod(this.name(box), fits), x + 4, top + ROW / 2, room);
    }
  }
}
