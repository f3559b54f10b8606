// Builds DOM nodes. A string always becomes text, never markup.

/** @typedef {Node | string} Child */

/** @type {(id: string) => HTMLElement} */
export const byId = (id) => document.getElementById(id);

/** @type {(tag: string, properties?: object, ...children: (Child | Child[])[]) => HTMLElement} */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) node.append(child);
  return node;
}

/** @type {(label: string, onclick: () => void, properties?: object) => HTMLElement} */
export const button = (label, onclick, properties) =>
  element("button", { type: "button", onclick, ...properties }, label);

/**
 * Shows a sentence in `node`, or hides the node if there is none.
 * @type {(node: HTMLElement, sentence: string) => void}
 */
export function tell(node, sentence) {
  if (node.textContent !== sentence) node.textContent = sentence;
  node.hidden = !sentence;
}

/**
 * Replaces only the children that differ, which spares the layout of the others and a selection in them.
 * @type {(parent: Element, nodes: Node[]) => void}
 */
export function updateChildren(parent, nodes) {
  const old = [...parent.childNodes];
  nodes.forEach((node, index) => {
    if (!old[index]) parent.append(node);
    else if (!old[index].isEqualNode(node)) old[index].replaceWith(node);
  });
  for (const node of old.slice(nodes.length)) node.remove();
}
