// A flame graph with its root at the top, for the pointer and the keyboard.

import { frameColour } from "common/colours.js";
import { handleKey, showTip } from "common/dom.js";
import { count, fitMethod, percent } from "common/format.js";
import { follow, keysTo, MARGIN, place, ROW } from "common/flame_layout.js";
import { Surface } from "common/surface.js";
/** @import { Box, Placed } from "common/flame_layout.js" */

/**
 * @template {Box} Own
 * @typedef {object} Subject What a graph is of.
 * @property {(box: Own) => string} name
 * @property {(box: Own) => string} colour Light enough for dark text.
 * @property {(box: Own) => string[]} describe
 * @property {(box: Own) => boolean | undefined} isMatch Undefined without a search.
 * @property {(keys: number[]) => void} zoom Is to call `show()` with them.
 * @property {(box: Own) => void} choose
 */

/** @template {Box} Own */
export class Flame {
  /**
   * @param {HTMLElement} canvas
   * @param {Subject<Own>} subject
   */
  constructor(canvas, subject) {
    this.subject = subject;
    /** @type {Box[]} From the root to the frame that is zoomed to. */
    this.path = [{ key: 0, total: 0, children: () => [] }];
    /** @type {Placed[]} */
    this.placed = [];
    /** @type {Box | undefined} Where the keyboard is, unless at the frame that is zoomed to. */
    this.pointed = undefined;
    this.surface = new Surface(canvas, (pen) => this.paint(pen));
    Object.assign(canvas, { tabIndex: 0, role: "application" });

    /** @type {Placed | undefined} The first click of two moves the frames. */
    let clicked;
    canvas.addEventListener("click", (event) => event.detail < 2 && this.zoom((clicked = this.at(event))));
    canvas.addEventListener("dblclick", () => this.choose(clicked));
    canvas.addEventListener("pointermove", (event) => {
      const found = this.at(event);
      canvas.style.cursor = found ? "pointer" : "";
      showTip(event, found ? this.describe(found) : []);
    });
    canvas.addEventListener("focus", () => this.surface.redraw());
    canvas.addEventListener("blur", () => {
      showTip({ clientX: 0, clientY: 0 }, []);
      this.surface.redraw();
    });
    const beside = (/** @type {number} */ step) => {
      const row = this.placed.filter(({ y }) => y === this.cursor?.y);
      this.point(row[row.findIndex((each) => each === this.cursor) + step]);
    };
    const keys = {
      arrowup: () => this.point(this.cursor?.parent),
      arrowdown: () => this.point(this.placed.find(({ parent }) => parent === this.cursor)),
      arrowleft: () => beside(-1),
      arrowright: () => beside(1),
      enter: () => this.zoom(this.cursor),
      c: () => this.choose(this.cursor),
    };
    canvas.addEventListener("keydown", (event) => handleKey(event, keys));
  }

  /**
   * @param {Own} root
   * @param {number[]} keys Of the frames from below the root to the one to zoom to.
   */
  show(root, keys) {
    if (root !== this.path[0]) this.surface.scrollTo(0);
    this.path = follow(root, keys);
    this.pointed = undefined;
    this.surface.redraw();
  }

  /** @returns {Placed | undefined} */
  get cursor() {
    // The box for the rest is made anew at each drawing, so the keyboard remembers its first child.
    const found = this.placed.find(
      ({ box }) =>
        box === this.pointed ||
        (box.key < 0 && box.key === this.pointed?.key && box.children()[0] === this.pointed.children()[0]),
    );
    return found ?? this.placed[this.path.length - 1];
  }

  /** @param {Placed | undefined} placed */
  point(placed) {
    if (!placed) return;
    const { surface } = this;
    this.pointed = placed.box;
    surface.scrollTo(Math.min(Math.max(surface.scrolled, placed.y + ROW + MARGIN - surface.height), placed.y - MARGIN));
    const { left, top } = surface.canvas.getBoundingClientRect();
    showTip({ clientX: left + placed.x, clientY: top + placed.y - surface.scrolled + 4 }, this.describe(placed));
  }

  /** @param {Placed | undefined} placed */
  zoom(placed) {
    if (placed) this.subject.zoom(keysTo(placed));
  }

  /** @param {Placed | undefined} placed */
  choose(placed) {
    if (placed && placed.box.key >= 0) this.subject.choose(/** @type {Own} */ (placed.box));
  }

  /** @param {MouseEvent} event */
  at({ offsetX, offsetY }) {
    const y = offsetY + this.surface.scrolled;
    return this.placed.find(
      (each) => y >= each.y && y < each.y + ROW && offsetX >= each.x && offsetX < each.x + each.width,
    );
  }

  /** @param {Box} box */
  name(box) {
    if (box.key >= 0) return this.subject.name(/** @type {Own} */ (box));
    return `${count(box.children().length)} more, ${percent(box.total, this.path[0].total)}`;
  }

  /** @param {Placed} placed */
  describe({ box, isSqueezed }) {
    if (box.key >= 0) return this.subject.describe(/** @type {Own} */ (box));
    const squeezed = isSqueezed ? "This box is not to scale, so that those beside it can be read." : "";
    return [this.name(box), "Frames that are too narrow to show here. Click to see them.", squeezed];
  }

  /** @param {CanvasRenderingContext2D} pen */
  paint(pen) {
    const { surface, subject } = this;
    const [ink, text, match] = ["ink", "text", "match"].map((name) => surface.colour(name));
    this.placed = place(this.path, surface.width);
    surface.setContentHeight((this.placed.at(-1)?.y ?? 0) + ROW + MARGIN);

    for (const { box, x, y, width, isAbove, isSqueezed } of this.placed) {
      const top = y - surface.scrolled;
      if (top < -ROW || top > surface.height) continue;
      const isMatch = box.key >= 0 ? subject.isMatch(/** @type {Own} */ (box)) : false;
      // A pale frame is near the background's colour, so it takes the colour of the page's text.
      const isPale = !isMatch && (isAbove || isMatch === false);
      pen.globalAlpha = isPale ? (box.key < 0 ? 0.45 : 0.32) : 1;
      pen.fillStyle = isMatch ? match : box.key < 0 ? frameColour("mark") : subject.colour(/** @type {Own} */ (box));
      pen.beginPath();
      pen.roundRect(x, top, Math.max(width - 1, width / 2), ROW - 1, 2);
      pen.fill();
      pen.globalAlpha = 1;
      pen.fillStyle = isMatch ? "#fff" : isPale ? text : ink;
      const room = width - 8;
      const fits = (/** @type {string} */ label) => pen.measureText(label).width <= room;
      if (room > 0)
        surface.write(
          fitMethod(this.name(box), fits) + (isSqueezed ? ", not to scale" : ""),
          x + 4,
          top + ROW / 2,
          room,
        );
    }

    const cursor = surface.canvas.matches(":focus-visible") && this.cursor;
    if (!cursor) return;
    pen.strokeStyle = text;
    pen.lineWidth = 2;
    pen.strokeRect(cursor.x, cursor.y - surface.scrolled, cursor.width - 1, ROW - 1);
  }
}
