// What the side panel says of a build, from the data of src/export/page_build.c.

import { drawCurve } from "viewer/build_curve.js";
import { element } from "common/dom.js";
import { count, counted, duration, percent } from "common/format.js";
import { firstRows, line, section } from "viewer/rows.js";
/** @import { Guide } from "viewer/rows.js" */

export { describeStep } from "viewer/build_step.js";

/**
 * @typedef {{process: number, label: string}} Step
 *
 * @typedef {object} Build What the files that the command read and wrote say about it.
 * @property {boolean} hasGraph Without one, only the races mean anything.
 * @property {string} advice With places for `longest`, `enough` and `wall`.
 * @property {Step} longest
 * @property {number} enough
 * @property {number} wall
 * @property {number} jobs The most that ran at once.
 * @property {number} floor With unlimited cores.
 * @property {boolean} isUncertain
 * @property {{step: Step, cost: number, via: string}[]} chain The dependency path.
 * @property {number[]} onPath Every process of its steps.
 * @property {{jobs: number, wall: number}[]} predictions
 * @property {{path: string, readers: number, cpu: number}[]} inputs
 * @property {{path: string, reader: Step, writer: Step}[]} races
 * @property {boolean} mayHaveMoreRaces
 */

/** So many steps of the dependency path are shown at first. */
const PATH_ROWS = 8;

/**
 * @param {Build} build
 * @param {Guide} guide
 */
function describeRaces({ races, mayHaveMoreRaces }, guide) {
  const rows = firstRows(races, ({ path, reader, writer }) => {
    const row = line(["", `${reader.label} needs ${path}, but did not wait for ${writer.label} to write it`, ""], () =>
      guide.goToProcess(reader.process),
    );
    row.classList.add("race");
    return row;
  });
  return section("Missing dependencies", `${mayHaveMoreRaces ? "at least " : ""}${count(races.length)}`, rows);
}

/**
 * A long path begins as its costliest steps, since its first ones may be of no account.
 * @param {Build} build
 * @param {Guide} guide
 */
function describePath({ chain, floor, isUncertain }, guide) {
  const make = (/** @type {Build["chain"][number]} */ { step, cost, via }) =>
    line([duration(cost), `${step.label}${via && `, which needs ${via}`}`, percent(cost, floor)], () =>
      guide.goToProcess(step.process),
    );
  const note = `${duration(floor)} with unlimited cores${isUncertain ? "; some may be missing" : ""}`;
  const rest = chain.reduce((left, link) => left - link.cost, floor);
  const overhead =
    rest > floor / 10 ? [line([duration(rest), "the tools' and scripts' own work", percent(rest, floor)])] : [];
  if (chain.length <= PATH_ROWS + 1) return section("Dependency path", note, [...chain.map(make), ...overhead]);

  const costliest = new Set([...chain].sort((a, b) => b.cost - a.cost).slice(0, PATH_ROWS));
  const rows = chain.filter((link) => costliest.has(link)).map(make);
  const all = line(["", `these are the longest ${PATH_ROWS} of ${count(chain.length)} steps`, "show all"], () => {
    const whole = firstRows(chain, make, 200);
    for (const row of rows) row.remove();
    all.replaceWith(...whole);
    whole[0].focus();
  });
  all.classList.add("faint");
  return section("Dependency path", note, [...rows, all, ...overhead]);
}

/** @param {Build} build */
function describePredictions(build) {
  const { predictions, floor, wall, jobs } = build;
  const gains = predictions.filter((_, index) => index === 0 || predictions[index - 1].wall > floor);
  const keyed = (/** @type {string} */ key, /** @type {string[]} */ cells) => {
    const row = line(cells);
    row.lastElementChild?.append(element(`span.curve-key-${key}`));
    return row;
  };
  return section("Predicted", "with at least as many cores", [
    element("div.curve-frame", drawCurve(build)),
    ...gains.map((each) => line([duration(each.wall), `with ${counted(each.jobs, "job")}`, ""])),
    keyed("floor", [duration(floor), "with unlimited jobs", ""]),
    keyed("run", [duration(wall), `as it ran, with ${jobs > 1 ? "up to " : ""}${counted(jobs, "job")} at once`, ""]),
  ]);
}

/**
 * @param {Build} build
 * @param {Guide} guide
 */
export function describeBuild(build, guide) {
  if (!build.hasGraph) return describeRaces(build, guide);
  /** @type {Record<string, string>} */
  const values = { step: build.longest.label, enough: duration(build.enough), wall: duration(build.wall) };
  const advice = build.advice.replace(/{(\w+)}/g, (_, name) => values[name]);
  const inputs = firstRows(build.inputs, ({ path, readers, cpu }) =>
    line([duration(cpu), path, counted(readers, "reader")], () => guide.find(path)),
  );
  return [
    ...(build.chain.length > 0 ? [element("p.advice", advice)] : []),
    ...describeRaces(build, guide),
    ...describePath(build, guide),
    ...describePredictions(build),
    ...section("Costly to touch", "CPU time to rebuild", inputs),
  ];
}
