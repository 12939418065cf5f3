// @ts-check
/** @import {GraphNode, Status} from "./status.js" */
import { byId, element } from "./dom.js";

const token = /** @type {HTMLInputElement} */ (byId("token"));
const chooser = /** @type {HTMLSelectElement} */ (byId("step"));

/** @type {GraphNode[]} */
let steps = [];
/** @type {{name: string, value: HTMLInputElement, isNull: HTMLInputElement}[]} */
let fields = [];
let latestQuery = 0;

/** @param {Status} status */
export function showQueryForm(status) {
  const stateful = status.graph.filter((node) => node.key);
  byId("query").hidden = !status.queries || stateful.length === 0;
  byId("queries-off").hidden = !byId("query").hidden;
  byId("queries-off").textContent = stateful.length === 0 ? "This pipeline has no groups." : "This is off. Set http.token to turn it on.";
  if (JSON.stringify(stateful) !== JSON.stringify(steps)) {
    steps = stateful;
    chooser.replaceChildren(...steps.map((step) => new Option(step.id, step.id)));
    showKey();
  }
}

function showKey() {
  fields = (steps[chooser.selectedIndex]?.key ?? []).map((name) => {
    const value = element("input", "");
    const isNull = element("input", "");
    isNull.type = "checkbox";
    isNull.onchange = () => (value.disabled = isNull.checked);
    return { name, value, isNull };
  });
  byId("key").replaceChildren(...fields.map((f) =>
    element("span", "", element("label", "", `${f.name} `, f.value), element("label", "quiet", f.isNull, "null"))));
}

/**
 * The token goes only in a header, and is not stored.
 * @param {string} path
 * @param {string} query
 */
async function ask(path, query) {
  latestQuery++;
  const thisQuery = latestQuery;
  let text = "";
  let next = "";
  let ok = false;
  try {
    // A header takes bytes, not characters.
    const bytes = String.fromCharCode(...new TextEncoder().encode(token.value));
    const response = await fetch(path + query, { headers: { Authorization: `Bearer ${bytes}` } });
    const body = await response.text();
    const answer = JSON.parse(body);
    text = answer.error ?? indent(body);
    next = answer.next ?? "";
    ok = response.ok;
  } catch (error) {
    text = `The instance did not answer: ${error}`;
  }
  if (thisQuery !== latestQuery) return;
  Object.assign(byId("answer"), { textContent: text, className: ok ? "" : "warn", hidden: false });
  Object.assign(byId("more"), { hidden: !next, onclick: () => ask(path, next) });
}

/**
 * Lays JSON out without parsing it, which would round large ints and decimals.
 * @param {string} json
 */
function indent(json) {
  let depth = 0;
  const newLine = () => "\n" + "  ".repeat(depth);
  return json.replace(/"(?:[^"\\]|\\.)*"|\[\]|\{\}|[[\]{},:]/g, (part) => {
    switch (part) {
      case "[":
      case "{":
        depth++;
        return part + newLine();
      case "]":
      case "}":
        depth--;
        return newLine() + part;
      case ",":
        return part + newLine();
      case ":":
        return ": ";
    }
    return part;
  });
}

chooser.onchange = showKey;
byId("query").onsubmit = (event) => {
  event.preventDefault();
  const key = new URLSearchParams(fields.map((f) => (f.isNull.checked ? [`${f.name}.null`, ""] : [f.name, f.value.value])));
  ask(`state/${encodeURIComponent(chooser.value)}`, `?${key}`);
};
