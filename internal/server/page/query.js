// @ts-check
/** @import {Status, Step} from "./status.js" */
import { byId, element } from "./dom.js";

const token = /** @type {HTMLInputElement} */ (byId("token"));
const chooser = /** @type {HTMLSelectElement} */ (byId("step"));

/** @type {Step[]} */
let steps = [];
/** @type {{name: string, value: HTMLInputElement, isNull: HTMLInputElement}[]} */
let fields = [];
let latestQuery = 0;

/** @param {Status} status */
export function offerQueries(status) {
  const stateful = status.stages.flatMap((stage) => stage.steps).filter((step) => step.key !== null);
  byId("query").hidden = !status.queries || stateful.length === 0;
  byId("queries-off").hidden = !byId("query").hidden;
  byId("queries-off").textContent = stateful.length === 0 ? "This pipeline has no groups." : "This is off. Set http.token to turn it on.";
  if (JSON.stringify(stateful) !== JSON.stringify(steps)) {
    steps = stateful;
    chooser.replaceChildren(...steps.map((step) => element("option", "", step.id)));
    showKey();
  }
}

function showKey() {
  fields = (steps[chooser.selectedIndex]?.key ?? []).map((name) => {
    const [value, isNull] = [element("input", ""), element("input", "")];
    isNull.type = "checkbox";
    isNull.onchange = () => (value.disabled = isNull.checked);
    return { name, value, isNull };
  });
  byId("key").replaceChildren(...fields.map((f) => element("span", "", element("label", "", `${f.name} `, f.value), element("label", "quiet", f.isNull, "null"))));
}

/**
 * The token goes only in a header, and is not stored.
 * @param {string} path
 * @param {string} query
 */
async function ask(path, query) {
  const mine = ++latestQuery;
  let text, next = "", ok = false;
  try {
    // A header takes bytes, not characters.
    const bytes = String.fromCharCode(...new TextEncoder().encode(token.value));
    const response = await fetch(path + query, { headers: { Authorization: `Bearer ${bytes}` } });
    const body = await response.text();
    const answer = JSON.parse(body);
    [text, next, ok] = [answer.error ?? indent(body), answer.next ?? "", response.ok];
  } catch (error) {
    text = `The instance did not answer: ${error}`;
  }
  if (mine !== latestQuery) return;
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
    if (part === "[" || part === "{") return depth++, part + newLine();
    if (part === "]" || part === "}") return depth--, newLine() + part;
    return part === "," ? part + newLine() : part === ":" ? ": " : part;
  });
}

chooser.onchange = showKey;
byId("query").onsubmit = (event) => {
  event.preventDefault();
  const key = new URLSearchParams(fields.map((f) => (f.isNull.checked ? [`${f.name}.null`, ""] : [f.name, f.value.value])));
  ask(`state/${encodeURIComponent(chooser.value)}`, `?${key}`);
};
