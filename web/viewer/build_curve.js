// A small chart of a build's predicted time by its number of jobs, which doubles at each tick.

import { counted, duration } from "common/format.js";
/** @import { Build } from "viewer/build.js" */

const [WIDTH, HEIGHT] = [300, 124];
const PLOT = { left: 48, right: WIDTH - 14, top: 10, bottom: HEIGHT - 20 };

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** @param {Build} build */
export function drawCurve({ predictions, floor, wall, jobs }) {
  const mostJobs = Math.max(jobs, ...predictions.map((each) => each.jobs));
  const longest = Math.max(1, wall, ...predictions.map((each) => each.wall));
  const x = (/** @type {number} */ number) =>
    PLOT.left + 8 + ((PLOT.right - PLOT.left - 8) * Math.log2(number)) / Math.log2(mostJobs);
  const y = (/** @type {number} */ time) => PLOT.bottom - ((PLOT.bottom - PLOT.top) * time) / longest;
  const timeLabel = (/** @type {number} */ time) =>
    shape("text", { x: PLOT.left - 4, y: y(time) + 3, "text-anchor": "end" }, duration(time));
  const tip = (/** @type {string} */ text) => shape("title", {}, text);

  return shape(
    "svg",
    {
      class: "curve",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": "Predicted time by number of jobs. The figures follow.",
    },
    shape("path", { class: "curve-axes", d: `M${PLOT.left} ${PLOT.top}V${PLOT.bottom}H${PLOT.right}` }),
    shape("path", { class: "curve-floor", d: `M${PLOT.left} ${y(floor)}H${PLOT.right}` }),
    timeLabel(floor),
    ...(y(floor) - y(longest) > 11 ? [timeLabel(longest)] : []),
    shape("text", { x: PLOT.left - 4, y: HEIGHT - 6, "text-anchor": "end" }, "jobs"),
    ...predictions.map((each) =>
      shape("text", { x: x(each.jobs), y: HEIGHT - 6, "text-anchor": "middle" }, String(each.jobs)),
    ),
    shape("polyline", {
      class: "curve-line",
      points: predictions.map((each) => `${x(each.jobs)},${y(each.wall)}`).join(" "),
    }),
    ...predictions.map((each) =>
      shape(
        "circle",
        { class: "curve-point", cx: x(each.jobs), cy: y(each.wall), r: 2.5 },
        tip(`${duration(each.wall)} with ${counted(each.jobs, "job")}`),
      ),
    ),
    shape("circle", { class: "curve-run", cx: x(jobs), cy: y(wall), r: 4.5 }, tip(`${duration(wall)} as it ran`)),
  );
}
