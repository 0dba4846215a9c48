// What the side panel says of a build, from the data of src/export/page_build.c.

import { element } from "viewer/dom.js";
import { count, counted, duration, percent } from "viewer/format.js";
import { line, section } from "viewer/rows.js";
/** @import { Guide } from "viewer/rows.js" */

/**
 * @typedef {{process: number, label: string}} Step
 *
 * @typedef {object} Build What the files that the command read and wrote say about it.
 * @property {string} advice With places for `longest`, `enough` and `wall`.
 * @property {Step} longest
 * @property {number} enough
 * @property {number} wall
 * @property {number} floor With unlimited cores.
 * @property {boolean} isUncertain
 * @property {number} length Of the chain, of which only the costliest steps are here.
 * @property {{step: Step, cost: number, via: string}[]} chain
 * @property {{jobs: number, wall: number}[]} predictions
 * @property {{path: string, readers: number, cpu: number}[]} inputs
 * @property {number} raceCount
 * @property {{path: string, reader: Step, writer: Step}[]} races
 */

/**
 * @param {Build} build
 * @param {Guide} guide
 */
export function describeBuild(build, guide) {
  /** @type {Record<string, string>} */
  const values = { step: build.longest.label, enough: duration(build.enough), wall: duration(build.wall) };
  const advice = build.advice.replace(/{(\w+)}/g, (_, name) => values[name]);
  const extent = build.length > build.chain.length ? `, the longest ${build.chain.length} of ${count(build.length)} steps` : "";
  const chain = build.chain.map(({ step, cost, via }) =>
    line([duration(cost), `${step.label}${via && `, which needs ${via}`}`, percent(cost, build.floor)], () => guide.goToProcess(step.process)),
  );
  const races = build.races.map(({ path, reader, writer }) =>
    line(["", `${reader.label} needs ${path}, but did not wait for ${writer.label} to write it`, ""], () => guide.goToProcess(reader.process)),
  );
  const predictions = build.predictions.map(({ jobs, wall }) => line([duration(wall), `with ${counted(jobs, "job")}`, ""]));
  const inputs = build.inputs.map(({ path, readers, cpu }) => line([duration(cpu), path, counted(readers, "reader")]));
  return [
    element("p.advice", advice),
    ...section("Missing dependencies", count(build.raceCount), races),
    ...section("Dependency path", `${duration(build.floor)} with unlimited cores${extent}${build.isUncertain ? "; some may be missing" : ""}`, chain),
    ...section("Predicted", "with at least as many cores", predictions),
    ...section("Costly to touch", "CPU time to rebuild", inputs),
  ];
}
