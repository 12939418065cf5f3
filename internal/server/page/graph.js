// @ts-check
/** @import {GraphNode, Status, Totals} from "./status.js" */
/** @import {Slot} from "./layout.js" */
import { byId, count, element, show } from "./dom.js";
import { layOut } from "./layout.js";
import { drawLines } from "./lines.js";

/** @typedef {(totals: Totals) => number|undefined} Counter */
/** @typedef {{total: number, rate: number}} Reading */
/** @typedef {(counter: Counter) => Reading} Meter */

/** A graph with more nodes than this side by side gets the whole width of the page. */
const mostInOneColumn = 2;

const rateFormat = new Intl.NumberFormat("en", {
  notation: "compact", maximumSignificantDigits: 3, maximumFractionDigits: 1, roundingPriority: "lessPrecision",
});

/**
 * Draws the graph, with the rates between two statuses.
 * @param {Status} now
 * @param {Status} before
 */
export function showGraph(now, before) {
  const read = meter(now, before);
  // A sink hangs on the node that feeds it, and takes no row.
  const nodes = now.graph.filter((node) => node.kind !== "sink");
  const broad = layOut(nodes, Infinity).some((row) => row.filter((slot) => slot.node).length > mostInOneColumn);
  document.querySelector("main")?.classList.toggle("broad", broad);

  /** @param {GraphNode} node */
  const output = (node) => {
    const consumer = nodes.find((to) => to.inputs.includes(node.id));
    if (!consumer) return null;
    if (node.kind === "source") return read(ofTopics(node, "out"));
    // A shuffle has no counters of its own, and one consumer.
    return read((t) => (node.kind === "shuffle" ? t.steps[consumer.id]?.in : t.steps[node.id]?.out));
  };
  /** @param {Slot} slot */
  const cell = ({ node }) => (node ? nodeCell(now, node, outlets(now, node, read), output(node)) : element("div", "lane"));

  const rows = layOut(nodes, byId("graph").clientWidth);
  show("rows", rows.map((row, i) => element("div", i > 0 && bends(rows[i - 1], row) ? "row bends" : "row", ...row.map(cell))));
  drawLines(rows, (node) => (output(node)?.rate ?? 0) > 0);
}

/**
 * Reports whether a line must move sideways between two rows, which takes room.
 * @param {Slot[]} upper
 * @param {Slot[]} lower
 */
function bends(upper, lower) {
  const alike = upper.length === lower.length && lower.every((slot, i) => !slot.node === !upper[i].node);
  return lower.some((slot, i) => slot.above.some((from) => from !== upper[i] || (i > 0 && !alike)));
}

/**
 * @param {Status} now
 * @param {Status} before
 * @returns {Meter}
 */
function meter(now, before) {
  const seconds = (Date.parse(now.time) - Date.parse(before.time)) / 1000;
  return (counter) => {
    const total = counter(now.totals) ?? 0;
    const gain = Math.max(total - (counter(before.totals) ?? 0), 0);
    return { total, rate: seconds > 0 ? gain / seconds : 0 };
  };
}

/**
 * A source is counted by topic.
 * @param {GraphNode} source
 * @param {"out"|"rejected"} field
 * @returns {Counter}
 */
const ofTopics = (source, field) => (t) => source.topics?.reduce((sum, topic) => sum + (t.sources[topic]?.[field] ?? 0), 0);

/**
 * All edges that leave a node carry the same rows, so their count stands once, before they part.
 * @param {Status} status
 * @param {GraphNode} node
 * @param {Element[]} outlets
 * @param {Reading|null} output
 */
function nodeCell(status, node, outlets, output) {
  const parts = [element("div", "body", ...boxes(status, node)), element("div", "outlets", ...outlets)];
  if (output) parts.push(rate("edge", output, element("span", "quiet", ` · ${count(output.total)}`)));
  return element("div", "cell", element("div", "", ...parts));
}

/**
 * @param {Status} status
 * @param {GraphNode} node
 */
function boxes(status, node) {
  if (!node.topics) return [box("step", node.name, node.caption ?? "")];
  const role = node.kind === "source" && node.name !== "source" ? `source ${node.name}` : node.kind;
  return node.topics.map((topic) => {
    const partitions = status.partitions.filter((p) => p.topic === topic);
    const lag = partitions.reduce((sum, p) => sum + (p.lag ?? 0), 0);
    return box("topic", topic, partitions.some((p) => p.lag !== null) ? `${role} · lag ${count(lag)}` : role);
  });
}

/**
 * Returns the topics to which a node writes: its sinks, and those for what it rejects.
 * @param {Status} status
 * @param {GraphNode} node
 * @param {Meter} read
 */
function outlets(status, node, read) {
  const sinks = status.graph.filter((other) => other.kind === "sink");
  const all = sinks.filter((sink) => sink.inputs.includes(node.id)).map((sink) => {
    // Records are counted by topic.
    const sharing = sinks.filter((other) => other.name === sink.name).length;
    return outlet("outlet", sink.name, sharing > 1 ? `${sharing} sinks together` : "sink", read((t) => t.written[sink.name]));
  });

  /** @type {(topic: string, role: string, reading: Reading) => void} */
  const addRejects = (topic, role, reading) => void all.push(outlet("outlet rejects", topic || "not kept", role, reading));
  if (node.kind === "source") {
    addRejects(status.dead_letter_topic, "bad records", read(ofTopics(node, "rejected")));
  } else {
    // Any step could reject a row, and few ever do.
    const bad = read((t) => t.steps[node.id]?.rejected);
    if (bad.total > 0) addRejects(status.dead_letter_topic, "bad rows", bad);
  }
  if (node.rejects_late) addRejects(status.late_topic, "late rows", read((t) => t.steps[node.id]?.late));
  return all;
}

/** @type {(className: string, topic: string, role: string, reading: Reading) => Element} */
const outlet = (className, topic, role, reading) =>
  element("div", className, rate("arrow", reading), box("topic", topic, `${role} · ${count(reading.total)}`));

/** @type {(kind: string, name: string, caption: string) => Element} */
const box = (kind, name, caption) => element("div", `node ${kind}`, element("b", "", name), element("small", "", caption));

/** @type {(className: string, reading: Reading, ...rest: Element[]) => HTMLDivElement} */
const rate = (className, reading, ...rest) =>
  element("div", reading.rate > 0 ? `${className} flowing` : className, `${rateFormat.format(reading.rate)}/s`, ...rest);
