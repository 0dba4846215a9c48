// Where the frames of a flame graph go. Those that are too narrow to draw become one box for the
// rest, which can be zoomed to like any other, so no part of the width is left unexplained.

export const ROW = 18;
export const MARGIN = 8;
const NARROWEST = 2;
/** Where frames are stretched, each gets at least this many pixels, and the rest at most REST. */
const READABLE = 64;
const REST = 220;

/**
 * @typedef {object} Box A frame of the graph.
 * @property {number} key Tells it from its siblings. For the rest after N of them, it is -1 - N.
 * @property {number} total
 * @property {() => Box[]} children The widest first.
 * @property {boolean} [isFlat] It has so many children that the widest must be stretched to be read.
 *
 * @typedef {object} Placed
 * @property {Box} box
 * @property {Placed | undefined} parent
 * @property {number} x
 * @property {number} y
 * @property {number} width
 * @property {boolean} [isAbove] It leads to the frame that is zoomed to.
 * @property {boolean} [isSqueezed] It is narrower than its share.
 */

/**
 * @param {Box} box
 * @param {number} first Of its children.
 * @returns {Box}
 */
function restOf(box, first) {
  const rest = box.children().slice(first);
  return {
    key: -1 - first,
    total: rest.reduce((sum, each) => sum + each.total, 0),
    children: () => rest,
    isFlat: true,
  };
}

/**
 * The boxes from the root along some keys, as far as they exist.
 * @param {Box} root
 * @param {number[]} keys
 */
export function follow(root, keys) {
  const boxes = [root];
  for (const key of keys) {
    const last = boxes[boxes.length - 1];
    const next =
      key < 0 && -key <= last.children().length
        ? restOf(last, -1 - key)
        : last.children().find((each) => each.key === key);
    if (!next) break;
    boxes.push(next);
  }
  return boxes;
}

/**
 * The keys that lead to a box. The rest is left out where it only lies on the way.
 * @param {Placed} placed
 */
export function keysTo(placed) {
  const keys = [];
  let isRest = true;
  for (let each = placed; each.parent; each = each.parent) {
    isRest &&= each.box.key < 0;
    if (each.box.key >= 0 || isRest) keys.unshift(each.box.key);
  }
  return keys;
}

/**
 * How many children are drawn, and the pixels for each unit of their totals.
 * @param {Placed} placed
 * @param {boolean} mayStretch
 */
function share({ box, width }, mayStretch) {
  const children = box.children();
  const scale = width / box.total;
  const room = width - Math.min(REST, width / 3);
  let [count, sum] = [0, 0];
  while (
    mayStretch &&
    count < children.length &&
    (children[count].total * room) / (sum + children[count].total) >= READABLE
  ) {
    sum += children[count++].total;
  }
  if (count > 0 && count < children.length && room / sum > scale) return [count, room / sum];
  const narrow = children.findIndex((each) => each.total * scale < NARROWEST);
  return [narrow < 0 ? children.length : narrow, scale];
}

/**
 * @param {Box[]} path From the root to the frame that is zoomed to.
 * @param {number} width
 */
export function place(path, width) {
  /** @type {Placed[]} */
  const all = [];
  for (const box of path) {
    all.push({
      box,
      parent: all.at(-1),
      x: MARGIN,
      y: MARGIN + all.length * ROW,
      width: width - 2 * MARGIN,
      isAbove: box !== path.at(-1),
    });
  }
  if (path[0].total === 0) return [];
  for (let i = path.length - 1; i < all.length; i++) {
    const parent = all[i];
    const isZoomed = i === path.length - 1;
    if (parent.box.key < 0 && !isZoomed) continue;
    const children = parent.box.children();
    const [count, scale] = share(parent, isZoomed && Boolean(parent.box.isFlat));
    let { x } = parent;
    for (const box of children.slice(0, count)) {
      all.push({ box, parent, x, y: parent.y + ROW, width: box.total * scale });
      x += box.total * scale;
    }
    if (count === children.length) continue;
    const box = restOf(parent.box, count);
    const room = parent.x + parent.width - x;
    if (box.total * scale >= 1)
      all.push({
        box,
        parent,
        x,
        y: parent.y + ROW,
        width: Math.min(box.total * scale, room),
        isSqueezed: box.total * scale > room + 1,
      });
  }
  return all;
}
