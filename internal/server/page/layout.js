// @ts-check
/** @import {GraphNode} from "./status.js" */

/**
 * A slot is a place in a row. It holds a node, or else is a lane, in which a line passes the row by.
 * `above` lists the slots of the previous row from which a line leads to it.
 * @typedef {{node: GraphNode|null, above: Slot[]}} Slot
 */

/**
 * An edge that has left its node and has yet to arrive. `slot` carries it in the newest row.
 * @typedef {{from: GraphNode, to: GraphNode, slot: Slot}} OpenEdge
 */

/** The least room, in pixels, in which a node is readable, and what a lane takes. Both include the gap. */
const nodeWidth = 160;
const laneWidth = 28;

/**
 * Puts each node in a row below all its inputs. A node for which its row has no room waits for the next, so a
 * narrow screen gets a longer graph, and not a wider one.
 * @param {GraphNode[]} nodes
 * @param {number} width in pixels
 * @returns {Slot[][]}
 */
export function layOut(nodes, width) {
  /** @type {Slot[][]} */
  const rows = [];
  /** @type {Map<string, number>} */
  const rowOf = new Map();
  /** @type {OpenEdge[]} */
  let open = [];

  const consumers = new Map(nodes.map((from) => [from, nodes.filter((to) => to.inputs.includes(from.id))]));
  /**
   * Edges share a lane only if they all leave one node or all enter one, so that no lane suggests a false edge.
   * @param {OpenEdge} edge
   */
  const laneOf = (edge) => (consumers.get(edge.from)?.length === 1 ? `to ${edge.to.id}` : `from ${edge.from.id}`);
  /** @param {GraphNode[]} row */
  const widthOf = (row) => {
    const lanes = new Set(open.filter((edge) => !row.includes(edge.to)).map(laneOf));
    return row.length * nodeWidth + lanes.size * laneWidth;
  };
  /** @param {GraphNode} node */
  const lowestInput = (node) => Math.max(-1, ...node.inputs.map((id) => rowOf.get(id) ?? Infinity));

  while (rowOf.size < nodes.length) {
    // To go on with a branch before starting another keeps the lanes few.
    const chosen = nodes
      .filter((node) => !rowOf.has(node.id) && lowestInput(node) < rows.length)
      .sort((a, b) => lowestInput(b) - lowestInput(a));
    while (chosen.length > 1 && widthOf(chosen) > width) chosen.pop();

    /** @type {Map<string, Slot>} */
    const lanes = new Map();
    /** @type {Map<GraphNode, Slot>} */
    const slots = new Map(chosen.map((node) => [node, { node, above: [] }]));
    for (const edge of open) {
      const slot = slots.get(edge.to) ?? lanes.get(laneOf(edge)) ?? { node: null, above: [] };
      if (!slot.node) lanes.set(laneOf(edge), slot);
      if (!slot.above.includes(edge.slot)) slot.above.push(edge.slot);
      edge.slot = slot;
    }

    open = open.filter((edge) => !slots.has(edge.to));
    for (const [from, slot] of slots) {
      rowOf.set(from.id, rows.length);
      for (const to of consumers.get(from) ?? []) open.push({ from, to, slot });
    }
    rows.push(inOrderOfInputs([...lanes.values(), ...slots.values()], rows.at(-1) ?? []));
  }
  return rows;
}

/**
 * Sorts slots by the mean position of those above them, so that few lines cross. Sources come last.
 * @param {Slot[]} row
 * @param {Slot[]} previous
 */
function inOrderOfInputs(row, previous) {
  /** @param {Slot} slot */
  const position = ({ above }) =>
    above.length === 0 ? previous.length : above.reduce((sum, from) => sum + previous.indexOf(from), 0) / above.length;
  return row.toSorted((a, b) => position(a) - position(b));
}
