// Matches a regular expression against lists of texts, off the page's thread: see search.js.

/** @type {Record<string, string[]>} */
const lists = {};

onmessage = ({ data }) => {
  Object.assign(lists, data.lists);
  const lower = data.text.toLowerCase();
  const test = (/** @type {string} */ text) => Number(text.toLowerCase().includes(lower) || data.pattern.test(text));
  postMessage(Object.fromEntries(Object.entries(lists).map(([name, texts]) => [name, Uint8Array.from(texts, test)])));
};
