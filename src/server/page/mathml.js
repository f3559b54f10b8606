// Builds MathML nodes. What MathML Core has no attribute for is a class in math.css.

const NAMESPACE = "http://www.w3.org/1998/Math/MathML";

/** @type {(tag: string, attributes?: object, ...children: (Node | string | Node[])[]) => MathMLElement} */
export function node(tag, attributes = {}, ...children) {
  const made = document.createElementNS(NAMESPACE, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat());
  return made;
}

/** @type {(...children: (Node | Node[])[]) => MathMLElement} */
export const row = (...children) => node("mrow", {}, ...children);

/** @type {(em: number | string) => MathMLElement} */
export const space = (em) => node("mspace", { width: `${em}em` });

/**
 * An operator that has no room around it and keeps its size, unless the attributes say otherwise.
 * @type {(text: string, attributes?: object) => MathMLElement}
 */
export const tight = (text, attributes) =>
  node("mo", { lspace: "0", rspace: "0", stretchy: false, ...attributes }, text);

/**
 * A delimiter that grows with its row. An empty one takes no room.
 * @type {(text: string, attributes?: object) => MathMLElement}
 */
export const fence = (text, attributes) => tight(text, { stretchy: true, symmetric: true, ...attributes });

/** @type {(opening: string, inner: Node | Node[], closing: string) => MathMLElement} */
export const fenced = (opening, inner, closing) =>
  row(opening ? fence(opening, { form: "prefix" }) : [], inner, closing ? fence(closing) : []);

/** @type {(base: Node, below: ?Node, above: ?Node, stacked: boolean) => Node} */
export function scripted(base, below, above, stacked) {
  if (below && above) return node(stacked ? "munderover" : "msubsup", {}, base, below, above);
  if (below) return node(stacked ? "munder" : "msub", {}, base, below);
  return above ? node(stacked ? "mover" : "msup", {}, base, above) : base;
}

/**
 * @typedef {{cells: Node[], ruled: boolean}} Line A table's row. A ruled one has a line above it.
 * @typedef {{columns?: string[], kind?: string, display?: boolean}} Layout Columns are classes, and repeat.
 */

/** @type {(lines: Line[], layout: Layout) => MathMLElement} */
export function table(lines, { columns = ["center"], kind = "matrix", display = false }) {
  const cell = (content, index) => {
    // An aligned line is one expression, so an operator that starts a later cell is not a sign.
    if (kind === "aligned" && index > 0) content.prepend(node("mi"));
    return node("mtd", { class: columns[index % columns.length] }, content);
  };
  const rows = lines.map(({ cells, ruled }) => node("mtr", ruled ? { class: "ruled" } : {}, cells.map(cell)));
  return node("mtable", { class: kind, displaystyle: display }, rows);
}
