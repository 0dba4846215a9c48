// Elements and canvases. Text from the recording only ever becomes text nodes.

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} kind A tag, perhaps with a class: "span.faint".
 * @param {...(Node | string)} children
 */
export function element(kind, ...children) {
  const [tag, className] = kind.split(".");
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {string} colour */
export function swatch(colour) {
  const made = element("i");
  made.style.background = colour;
  return made;
}

/**
 * Shows lines beside the pointer, or with none, hides them.
 * @param {MouseEvent} event
 * @param {string[]} lines
 */
export function showTip(event, lines) {
  const tip = byId("tip");
  const cut = (/** @type {string} */ line) => (line.length > 400 ? `${line.slice(0, 400)}…` : line);
  tip.replaceChildren(...lines.filter(Boolean).map((line) => element("div", cut(line))));
  tip.hidden = lines.length === 0;
  tip.style.left = "0";
  const isLow = event.clientY + tip.offsetHeight + 24 > innerHeight;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
  tip.style.top = `${event.clientY + (isLow ? -tip.offsetHeight - 10 : 18)}px`;
}

/** A canvas that is drawn at most once a frame, in CSS pixels, and scrolls its own content. */
export class Surface {
  /**
   * @param {string} id
   * @param {(pen: CanvasRenderingContext2D) => void} paint
   */
  constructor(id, paint) {
    this.canvas = /** @type {HTMLCanvasElement} */ (byId(id));
    this.pen = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    this.paint = paint;
    this.isStale = false;
    this.scrolled = 0;
    this.contentHeight = 0;
    // Asking the canvas each time would lay the page out again.
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
    new ResizeObserver(() => {
      this.width = this.canvas.clientWidth;
      this.height = this.canvas.clientHeight;
      this.redraw();
    }).observe(this.canvas);
    this.canvas.addEventListener("pointerleave", (event) => showTip(event, []));
  }

  get overflow() {
    return Math.max(0, this.contentHeight - this.height);
  }

  redraw() {
    if (!this.isStale) requestAnimationFrame(() => this.drawNow());
    this.isStale = true;
  }

  /** @param {number} offset */
  scrollTo(offset) {
    this.scrolled = Math.max(0, Math.min(offset, this.overflow));
    this.redraw();
  }

  drawNow() {
    const { pen, width, height } = this;
    this.isStale = false;
    this.scrolled = Math.min(this.scrolled, this.overflow);
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "11.5px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.paint(pen);
    if (this.overflow > 0) {
      const length = Math.max(24, (height * height) / this.contentHeight);
      pen.globalAlpha = 0.45;
      pen.fillStyle = this.colour("faint");
      pen.fillRect(width - 5, ((height - length) * this.scrolled) / this.overflow, 3, length);
    }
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
