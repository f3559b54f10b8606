// Finds the formulas in Markdown, and tells them from prices and escaped brackets.

import { element } from "./dom.js";
import { latex, MAX_FORMULA_LENGTH } from "./latex.js";

const DELIMITERS = [
  { opening: "$$", closing: "$$", display: true },
  { opening: "\\[", closing: "\\]", display: true },
  { opening: "\\(", closing: "\\)", display: false },
  { opening: "$", closing: "$", display: false },
];
const MAX_FORMULA_LINES = 200;
const MATH_SIGN = /[\\^_=<>{}]/;
const WORD = /(?<!\w)(?:[a-z]{3,}|or|to|in|of|is|at|vs)(?![\w(])/;
const START_OF_RANGE = /^ *[\d.,]+[kKM]? *[-–—,/+] *$/;

/**
 * `written` includes the delimiters. `source` is what lies between them, or "" while the end is missing.
 * @typedef {{written: string, source: string, display: boolean}} Formula
 */

/** @type {(source: string) => boolean} */
const isProse = (source) => source.includes(" ") && !MATH_SIGN.test(source) && WORD.test(source);

/**
 * Whether two dollar signs enclose a formula, unlike those of "$5 and $10", "5$ or 6$" and "$HOME/$USER".
 * @type {(before: string, source: string, after: string) => boolean}
 */
function dollarsEncloseFormula(before, source, after) {
  if (/\w/.test(before) || /\d/.test(after) || source.includes("\n")) return false;
  if (source.startsWith(" ") !== source.endsWith(" ")) return false;
  if (/[\w{(]/.test(after) && /[/:,=_-]$/.test(source)) return false;
  return !START_OF_RANGE.test(source) && !isProse(source);
}

/** @type {(text: string, closing: string) => number} */
function indexOfClosing(text, closing) {
  for (let at = 0; at < text.length && text[at] !== "`"; at += text[at] === "\\" ? 2 : 1) {
    if (text.startsWith(closing, at)) return at;
  }
  return -1;
}

/**
 * The formula that starts at this place of a paragraph, if one does.
 * @type {(text: string, at: number) => ?Formula}
 */
export function formulaAt(text, at) {
  const delimiter = DELIMITERS.find(({ opening }) => text.startsWith(opening, at));
  if (!delimiter) return null;
  const { opening, closing, display } = delimiter;
  const start = at + opening.length;
  const rest = text.slice(start, start + MAX_FORMULA_LENGTH + closing.length);
  const length = indexOfClosing(rest, closing);
  if (length < 0) {
    // An unfinished formula stays as it is written. Read as Markdown, it would lose backslashes and stars.
    const unfinished = opening !== "$" && !rest.includes("`") && (MATH_SIGN.test(rest) || /^\s*$/.test(rest));
    return unfinished ? { written: opening + rest, source: "", display } : null;
  }
  const source = rest.slice(0, length);
  const [before = "", after = ""] = [text[at - 1], rest[length + closing.length]];
  if (opening === "$" && !dollarsEncloseFormula(before, source, after)) return null;
  if (opening === "$$" && (!source || isProse(source))) return null;
  if (opening === "\\[" && (/^(\d+|[a-zA-Z]{3,})$/.test(source) || isProse(source))) return null;
  return { written: opening + source + closing, source, display };
}

/**
 * How many lines a displayed formula covers that opens at the start or the end of this line, or else 0.
 * An unfinished one reaches to the next blank line or code fence.
 * @type {(lines: string[], first: number) => number}
 */
export function linesOfFormula(lines, first) {
  const line = lines[first].trim();
  const isOpen = ({ opening, closing }) => opening === closing
    ? line.split(opening).length % 2 === 0
    : line.lastIndexOf(opening) > line.lastIndexOf(closing);
  const delimiter = DELIMITERS.find((one) =>
    one.display && (line.startsWith(one.opening) || line.endsWith(one.opening)) && isOpen(one));
  if (!delimiter) return 0;
  let count = 1;
  for (const next of lines.slice(first + 1, first + MAX_FORMULA_LINES)) {
    if (!next.trim() || /^\s*(```|~~~)/.test(next)) break;
    count++;
    if (next.includes(delimiter.closing)) break;
  }
  return count;
}

/**
 * Gives null if the formula cannot be shown as one.
 * @type {(formula: Formula) => ?HTMLElement}
 */
export function formulaNode({ source, display }) {
  const math = latex(source, display);
  const className = display ? "formula displayed" : "formula";
  return math && element("span", { className, title: source.trim() }, math);
}
