// Elements. Text from the recording only ever becomes text nodes.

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
 * @param {{clientX: number, clientY: number}} event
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

/**
 * @param {string} label
 * @param {() => void} action
 * @param {boolean} [isPressed] For a button that stays down.
 */
export function button(label, action, isPressed) {
  const made = element("button", label);
  made.addEventListener("click", action);
  if (isPressed !== undefined) made.ariaPressed = String(isPressed);
  return made;
}

/**
 * Makes a button copy text, and say whether it could.
 * @param {HTMLElement} target
 * @param {() => string} text
 */
export function makeCopy(target, text) {
  const label = target.textContent;
  target.addEventListener("click", () => {
    // navigator.clipboard is missing from a page that is served over plain HTTP.
    const fill = (/** @type {ClipboardEvent} */ event) => {
      event.clipboardData?.setData("text/plain", text());
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    target.textContent = document.execCommand("copy") ? "Copied" : "Not allowed";
    document.removeEventListener("copy", fill);
    setTimeout(() => (target.textContent = label), 1500);
  });
  return target;
}

/**
 * Runs the action for a key, if there is one, and then keeps the key from anything else.
 * @param {KeyboardEvent} event
 * @param {Record<string, () => unknown>} actions By the key's name, in lower case.
 */
export function handleKey(event, actions) {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, key)) return;
  event.preventDefault();
  event.stopPropagation();
  actions[key]();
}
