// Reads the data that src/export/page.c has put into the page, and starts the page with it.

import { byId } from "common/dom.js";

/** @param {string} base64 Of deflated JSON. */
function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

/**
 * Gives the data and shows the page; or says what is wrong, and gives nothing.
 * @returns {Promise<any>}
 */
export async function readData() {
  try {
    const data = await unpack(byId("recording").textContent ?? "");
    byId("trouble").remove();
    document.body.classList.remove("loading");
    return data;
  } catch {
    byId("trouble").textContent =
      "This file is cut short or damaged, or too large for this browser. Copy or export it again.";
    byId("trouble").className = "certain";
  }
}

/**
 * The first index from which `isPast` holds, or `length`.
 * @param {number} length
 * @param {(index: number) => boolean} isPast
 */
export function firstIndex(length, isPast, from = 0) {
  let low = from;
  let high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isPast(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
