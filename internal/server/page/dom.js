// @ts-check

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * The page makes its elements here, where a string can only become text.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node|string)} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/**
 * Leaves alone the children that have not changed, and so any selection in them.
 * @param {string} id
 * @param {Element[]} children
 */
export function show(id, children) {
  const parent = byId(id);
  const old = [...parent.childNodes];
  old.slice(children.length).forEach((child) => child.remove());
  children.forEach((child, i) => {
    if (i >= old.length) parent.append(child);
    else if (!old[i].isEqualNode(child)) old[i].replaceWith(child);
  });
}

/** @param {number} n */
export const count = (n) => n.toLocaleString("en");
