// @ts-check
/** @import {Slot} from "./layout.js" */
/** @import {GraphNode} from "./status.js" */
import { byId, show } from "./dom.js";

/** A line runs this many pixels from the left of its slot. status.css keeps that strip clear. */
const inset = 16;
const arrowLength = 8;

/**
 * Connects the slots that #rows shows, wherever the browser has put them.
 * @param {Slot[][]} rows
 * @param {(node: GraphNode) => boolean} emits
 */
export function drawLines(rows, emits) {
  const origin = byId("graph").getBoundingClientRect();
  /** @type {Map<Slot, {x: number, top: number, exit: number, bottom: number, flowing: boolean}>} */
  const places = new Map();
  /** @type {SVGElement[]} */
  const paths = [];

  rows.forEach((row, i) => row.forEach((slot, j) => {
    const cell = byId("rows").children[i].children[j];
    const box = cell.getBoundingClientRect();
    const x = box.left - origin.left + inset;
    const top = box.top - origin.top;
    const inputs = slot.above.flatMap((from) => places.get(from) ?? []);
    const fed = inputs.some((from) => from.flowing);

    const end = slot.node ? top - arrowLength : top;
    for (const from of inputs) {
      const middle = (from.bottom + end) / 2;
      const route = `M${from.x},${from.exit} V${from.bottom} C${from.x},${middle} ${x},${middle} ${x},${end}`;
      paths.push(path("line", from.flowing, route));
    }
    if (slot.node && inputs.length > 0) paths.push(path("head", fed, `M${x},${top} l-6,${-arrowLength} h12 z`));

    const body = cell.querySelector(".body")?.getBoundingClientRect();
    places.set(slot, {
      x, top,
      exit: body ? body.bottom - origin.top : top,
      bottom: box.bottom - origin.top,
      flowing: slot.node ? emits(slot.node) : fed,
    });
  }));
  show("lines", paths);
}

/**
 * @param {string} className
 * @param {boolean} flowing
 * @param {string} route
 */
function path(className, flowing, route) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", "path");
  made.setAttribute("class", flowing ? `${className} flowing` : className);
  made.setAttribute("d", route);
  return made;
}
