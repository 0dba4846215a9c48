// A canvas that is drawn at most once a frame, in CSS pixels. It stays in place inside an element that
// scrolls, so the browser's own scrollbar and keys move its content.

import { element, showTip } from "common/dom.js";

export class Surface {
  /**
   * @param {HTMLElement} canvas Its parent has the class "stage".
   * @param {(pen: CanvasRenderingContext2D) => void} paint
   */
  constructor(canvas, paint) {
    this.canvas = /** @type {HTMLCanvasElement} */ (canvas);
    this.stage = /** @type {HTMLElement} */ (canvas.parentElement);
    this.filler = this.stage.appendChild(element("div"));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.paint = paint;
    this.isStale = false;
    this.scrolled = 0;
    this.overflow = 0;
    // Asking the canvas each time would lay the page out again.
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    new ResizeObserver(() => {
      this.width = canvas.clientWidth;
      this.height = canvas.clientHeight;
      this.redraw();
    }).observe(canvas);
    this.stage.addEventListener("scroll", () => this.scrollTo(this.stage.scrollTop));
    canvas.addEventListener("pointerleave", (event) => showTip(event, []));
  }

  /** @param {number} height */
  setContentHeight(height) {
    const overflow = Math.max(0, height - this.height);
    if (overflow !== this.overflow) this.filler.style.height = `${overflow}px`;
    this.overflow = overflow;
    this.scrolled = Math.min(this.scrolled, overflow);
  }

  redraw() {
    if (!this.isStale) requestAnimationFrame(() => this.drawNow());
    this.isStale = true;
  }

  /** @param {number} offset */
  scrollTo(offset) {
    this.scrolled = Math.max(0, Math.min(offset, this.overflow));
    // Setting it to what it is would stop a smooth scroll.
    if (Math.abs(this.stage.scrollTop - this.scrolled) >= 1) this.stage.scrollTop = this.scrolled;
    this.redraw();
  }

  drawNow() {
    const { pen, width, height } = this;
    this.isStale = false;
    if (width === 0) return;
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11.5px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.paint(pen);
  }

  /** @param {string} name One of the style sheet's. */
  colour(name) {
    return getComputedStyle(this.canvas).getPropertyValue(`--${name}`);
  }

  /**
   * Writes as much of the text as fits.
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} width
   */
  write(text, x, y, width) {
    if (width < 16) return;
    let shown = text.slice(0, width / 3);
    const needed = this.pen.measureText(shown).width;
    if (needed > width || shown !== text) {
      const length = Math.min(shown.length, Math.floor((shown.length * (width - 9)) / needed));
      shown = length > 1 ? `${shown.slice(0, length)}…` : "";
    }
    this.pen.fillText(shown, x, y, width);
  }
}
