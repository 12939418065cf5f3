// @ts-check
/** @import {Status, Totals} from "./status.js" */
import { count, element } from "./dom.js";

/** @typedef {(totals: Totals) => number|undefined} Counter */

/**
 * Returns the levels of the graph, with the rates between two readings.
 * @param {Status} now
 * @param {Status} before
 */
export function graph(now, before) {
  const seconds = (Date.parse(now.time) - Date.parse(before.time)) / 1000;
  /** @param {Counter} counter */
  const total = (counter) => counter(now.totals) ?? 0;
  /** @param {Counter} counter */
  const rate = (counter) => (seconds > 0 ? Math.max(total(counter) - (counter(before.totals) ?? 0), 0) / seconds : 0);

  /** @param {Counter} counter */
  const edge = (counter) => arrow("edge", rate(counter), element("span", "quiet", ` · ${count(total(counter))}`));
  /** @type {(className: string, topic: string, role: string, counter: Counter) => Element} */
  const branch = (className, topic, role, counter) =>
    element("div", `branch ${className}`, arrow("arrow", rate(counter)), node("topic", topic, `${role} · ${count(total(counter))}`));
  /** @type {(topic: string, role: string) => Element} */
  const topicNode = (topic, role) => {
    const partitions = now.partitions.filter((p) => p.topic === topic);
    const lag = partitions.reduce((sum, p) => sum + (p.lag ?? 0), 0);
    return node("topic", topic, partitions.some((p) => p.lag !== null) ? `${role} · lag ${count(lag)}` : role);
  };
  /** @type {(field: "out"|"rejected") => Counter} */
  const ofSources = (field) => (t) => Object.values(t.sources).reduce((sum, flow) => sum + flow[field], 0);

  const levels = [
    level(now.sources.map((topic) => topicNode(topic, "source")), [
      branch("rejects", now.dead_letter_topic || "not kept", "bad records", ofSources("rejected")),
    ]),
  ];
  let upstream = ofSources("out");
  for (const stage of now.stages) {
    if (stage.shuffle) levels.push(edge(upstream), level([topicNode(stage.shuffle, "shuffle")], []));
    for (const step of stage.steps) {
      const branches = step.sinks.map((topic) => branch("", topic, "sink", (t) => t.written[topic]));
      if (step.rejects_late) branches.push(branch("rejects", now.late_topic || "not kept", "late rows", (t) => t.steps[step.id]?.rejected));
      levels.push(edge((t) => t.steps[step.id]?.in), level([node("step", step.id, step.caption)], branches));
      upstream = (t) => t.steps[step.id]?.out;
    }
  }
  return levels;
}

/** @type {(nodes: Element[], branches: Element[]) => Element} */
const level = (nodes, branches) => element("div", "level", element("div", "", ...nodes), element("div", "", ...branches));

/** @type {(kind: string, name: string, caption: string) => Element} */
const node = (kind, name, caption) => element("div", `node ${kind}`, element("b", "", name), element("small", "", caption));

const rateFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3, maximumFractionDigits: 1, roundingPriority: "lessPrecision" });

/** @type {(className: string, rate: number, ...rest: Element[]) => Element} */
const arrow = (className, rate, ...rest) => element("div", rate > 0 ? `${className} flowing` : className, `${rateFormat.format(rate)}/s`, ...rest);
