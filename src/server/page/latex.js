// Translates a formula from LaTeX to MathML. There are no macros, so the work is linear in the source.

import * as symbols from "./latex-symbols.js";
import { fence, fenced, node, row, scripted, space, table, tight } from "./mathml.js";

export const MAX_FORMULA_LENGTH = 4000;
const MAX_DEPTH = 24;
const MAX_TABLE_SIDE = 64;
const THIN_SPACE = 0.17;

const TOKEN = /\s*(\\[a-zA-Z]+|\\.|\S)/suy;
const REST_OF_NUMBER = /\d*(?:(?:\.|\{,\})\d+)*/y;
const LINE_GAP = /\[-?[\d.]+ *[a-z]{2}\]/y;
const ENDS_OF_ROW = new Set(["", "}", "&", "\\\\", "\\end", "\\right", "\\middle"]);
const IGNORED =
  new Set(["\\nonumber", "\\notag", "\\strut", "\\small", "\\large", "\\Large", "\\allowbreak"]);
const STYLES = new Map([["\\displaystyle", true], ["\\textstyle", false]]);
const TYPED_OPERATORS = new Map([["-", "−"], ["*", "∗"]]);
const TYPED_ANGLES = new Map([["<", "⟨"], [">", "⟩"], [".", ""]]);
const DELIMITERS = [symbols.OPENING, symbols.CLOSING, symbols.BARS, TYPED_ANGLES];

const ALIGNED = { columns: ["right", "left"], kind: "aligned", display: true };
const GATHERED = { kind: "gathered", display: true };
const CASES = { columns: ["left"], kind: "cases", opening: "{" };
const ENVIRONMENTS = new Map(Object.entries({
  matrix: {},
  smallmatrix: {},
  array: {},
  pmatrix: { opening: "(", closing: ")" },
  bmatrix: { opening: "[", closing: "]" },
  Bmatrix: { opening: "{", closing: "}" },
  vmatrix: { opening: "|", closing: "|" },
  Vmatrix: { opening: "‖", closing: "‖" },
  cases: CASES,
  dcases: { ...CASES, display: true },
  aligned: ALIGNED,
  align: ALIGNED,
  split: ALIGNED,
  gathered: GATHERED,
  gather: GATHERED,
  equation: GATHERED,
}));

/**
 * A piece of a row. Its kind decides the room around it, and `stacked` puts its scripts above and below.
 * @typedef {{node: Element, kind?: "operator" | "opening" | "function", stacked?: boolean}} Atom
 */

class NotUnderstood extends Error {}

/** @type {(condition: unknown) => void} */
function need(condition) {
  if (!condition) throw new NotUnderstood();
}

/** @type {(name: string, stacked: boolean) => Atom} */
const namedFunction = (name, stacked) =>
  ({ node: tight(name, { movablelimits: true }), kind: "function", stacked });

/** @type {(top: Node, bottom: Node, attributes?: object) => Element} */
const binomial = (top, bottom, attributes) =>
  fenced("(", node("mfrac", { linethickness: "0", ...attributes }, top, bottom), ")");

/** @type {(parser: Parser, attributes?: object) => Atom} */
const fraction = (parser, attributes) =>
  ({ node: node("mfrac", attributes, parser.argument(), parser.argument()) });

/** @type {(parser: Parser, tag: string, brace: string) => Atom} */
const braced = (parser, tag, brace) =>
  ({ node: node(tag, {}, parser.argument(), tight(brace, { stretchy: true })), stacked: true });

/** @type {(parser: Parser, tag: string) => Atom} */
function annotated(parser, tag) {
  const note = parser.argument();
  return { node: node(tag, {}, parser.argument(), note) };
}

/** @type {(parser: Parser, arrow: string) => Atom} */
function labelledArrow(parser, arrow) {
  const below = parser.optionalArgument();
  const above = row(space(0.4), parser.argument(), space(0.4));
  return { node: scripted(node("mo", { stretchy: true }, arrow), below, above, true), kind: "operator" };
}

/**
 * Drops a command's first argument. A colour is one, since it might not show on the page's background.
 * @type {(parser: Parser, rest: () => Element) => Atom}
 */
function withoutArgument(parser, rest = row) {
  parser.verbatim();
  return { node: rest() };
}

/** @type {Map<string, (parser: Parser) => Atom>} The commands that each have a rule of their own. */
const COMMANDS = new Map(Object.entries({
  frac: (parser) => fraction(parser),
  dfrac: (parser) => fraction(parser, { displaystyle: true }),
  cfrac: (parser) => fraction(parser, { displaystyle: true }),
  tfrac: (parser) => fraction(parser, { displaystyle: false }),
  binom: (parser) => ({ node: binomial(parser.argument(), parser.argument()) }),
  dbinom: (parser) => ({ node: binomial(parser.argument(), parser.argument(), { displaystyle: true }) }),
  tbinom: (parser) => ({ node: binomial(parser.argument(), parser.argument(), { displaystyle: false }) }),
  sqrt(parser) {
    const index = parser.optionalArgument();
    return { node: node(index ? "mroot" : "msqrt", {}, parser.argument(), index ?? []) };
  },
  left: (parser) => ({ node: parser.leftToRight() }),
  begin: (parser) => ({ node: parser.environment() }),
  operatorname(parser) {
    const stacked = parser.accept("*");
    return namedFunction(parser.argument().textContent, stacked);
  },
  vec: (parser) => ({
    node: node("mover", { accent: true }, parser.argument(), tight("→", { class: "vector" })),
  }),
  overbrace: (parser) => braced(parser, "mover", "⏞"),
  underbrace: (parser) => braced(parser, "munder", "⏟"),
  overset: (parser) => annotated(parser, "mover"),
  stackrel: (parser) => annotated(parser, "mover"),
  underset: (parser) => annotated(parser, "munder"),
  xrightarrow: (parser) => labelledArrow(parser, "→"),
  xleftarrow: (parser) => labelledArrow(parser, "←"),
  substack: (parser) => ({ node: parser.group({ kind: "stack" }) }),
  not: (parser) => ({ node: node("mo", {}, `${parser.argument().textContent}\u0338`.normalize()) }),
  bmod: () => ({ node: tight("mod", { lspace: "0.28em", rspace: "0.28em" }), kind: "operator" }),
  mod: () => ({ node: tight("mod", { lspace: "0.6em", rspace: "0.33em" }), kind: "operator" }),
  pmod: (parser) => ({
    node: row(space(0.6), tight("("), tight("mod"), space(0.33), parser.argument(), tight(")")),
  }),
  tag: (parser) => ({ node: row(space(2), tight("("), parser.text("plain"), tight(")")) }),
  fbox: (parser) => ({ node: node("mrow", { class: "boxed" }, parser.text("plain")) }),
  phantom: (parser) => ({ node: node("mphantom", {}, parser.argument()) }),
  mathop: (parser) => ({ node: parser.argument(), kind: "function", stacked: true }),
  hspace: (parser) => withoutArgument(parser, () => space(1)),
  label: (parser) => withoutArgument(parser),
  color: (parser) => withoutArgument(parser),
  textcolor: (parser) => withoutArgument(parser, () => parser.argument()),
}).map(([name, rule]) => [`\\${name}`, rule]));

/**
 * Joins atoms into a row, with room around a function's name and none after a sign.
 * @type {(atoms: Atom[]) => Element}
 */
function spaced(atoms) {
  return row(atoms.flatMap((atom, index) => {
    const before = atoms[index - 1];
    if (atom.kind === "operator") {
      if (before?.kind && /^[−+±∓]$/.test(atom.node.textContent)) atom.node.setAttribute("form", "prefix");
      return [atom.node];
    }
    const afterName = before?.kind === "function" && atom.kind !== "opening";
    const beforeName = atom.kind === "function" && before && !before.kind;
    return afterName || beforeName ? [space(THIN_SPACE), atom.node] : [atom.node];
  }));
}

/**
 * The classes of an array's columns, from a description such as "cc|r".
 * @type {(description: string) => string[]}
 */
function arrayColumns(description) {
  const columns = description.replace(/@\{[^{}]*\}|\s/g, "");
  need(/^\|*([lcr]\|*)+$/.test(columns));
  const sides = { l: "left", c: "center", r: "right" };
  return [...columns.matchAll(/(\|*)([lcr])(\|+$)?/g)].map(([, before, side, after]) =>
    [sides[side], before && "rule-before", after && "rule-after"].filter(Boolean).join(" "));
}

class Parser {
  at = 0;
  font = "italic";

  /** @param {string} source @param {number} depth */
  constructor(source, depth) {
    this.source = source;
    this.depth = depth;
  }

  /** Consumes what a sticky pattern matches here. @param {RegExp} pattern @returns {?RegExpExecArray} */
  match(pattern) {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.source);
    if (found) this.at = pattern.lastIndex;
    return found;
  }

  /** @returns {string} The next command or character, or "" at the end. */
  take() {
    return this.match(TOKEN)?.[1] ?? "";
  }

  /** @returns {string} */
  peek() {
    const { at } = this;
    const token = this.take();
    this.at = at;
    return token;
  }

  /** Consumes the token if it is next. @param {string} token @returns {boolean} */
  accept(token) {
    if (this.peek() !== token) return false;
    this.take();
    return true;
  }

  /** Reads one level deeper, where a change of font ends. @template T @param {() => T} read @returns {T} */
  nested(read) {
    const { font } = this;
    need(++this.depth <= MAX_DEPTH);
    const result = read();
    this.depth--;
    this.font = font;
    return result;
  }

  /** @returns {Element} The whole source. */
  formula() {
    const body = this.body();
    need(this.peek() === "");
    return body;
  }

  /** One row, or a table if there are several. @param {import("./mathml.js").Layout} [layout] */
  body(layout) {
    const lines = this.lines();
    const hasColumns = lines.some(({ cells }) => cells.length > 1);
    if (lines.length === 1 && !hasColumns) return lines[0].cells[0] ?? row();
    return table(lines, layout ?? (hasColumns ? ALIGNED : GATHERED));
  }

  /** @param {import("./mathml.js").Layout} [layout] @returns {Element} What is in the next braces. */
  group(layout) {
    need(this.accept("{"));
    const body = this.body(layout);
    need(this.accept("}"));
    return body;
  }

  /** @returns {import("./mathml.js").Line[]} */
  lines() {
    const lines = [];
    do {
      if (lines.length > 0) this.match(LINE_GAP);
      let ruled = false;
      while (this.accept("\\hline")) ruled = true;
      const cells = [this.row()];
      while (this.accept("&")) cells.push(this.row());
      need(lines.push({ cells, ruled }) <= MAX_TABLE_SIDE && cells.length <= MAX_TABLE_SIDE);
    } while (this.accept("\\\\"));
    const { cells, ruled } = lines.at(-1);
    if (lines.length > 1 && !ruled && cells.length === 1 && !cells[0].hasChildNodes()) lines.pop();
    return lines;
  }

  /** @param {string} [end] A further token that ends the row. @returns {Element} */
  row(end) {
    const atoms = [];
    const rest = () => this.nested(() => this.row(end));
    for (let token; !ENDS_OF_ROW.has((token = this.peek())) && token !== end; ) {
      if (this.accept("\\over")) return row(node("mfrac", {}, spaced(atoms), rest()));
      if (this.accept("\\choose")) return binomial(spaced(atoms), rest());
      if (IGNORED.has(token)) this.take();
      else if (symbols.FONT_SWITCHES.has(token)) this.font = symbols.FONT_SWITCHES.get(this.take());
      else if (!STYLES.has(token)) atoms.push(this.atomWithScripts());
      else atoms.push({ node: node("mstyle", { displaystyle: STYLES.get(this.take()) }, rest()) });
    }
    return spaced(atoms);
  }

  /** @returns {Atom} */
  atomWithScripts() {
    const atom = ["^", "_", "'"].includes(this.peek()) ? { node: row() } : this.atom(true);
    if (this.accept("\\nolimits")) atom.stacked = false;
    if (this.accept("\\limits")) {
      atom.stacked = true;
      atom.node.setAttribute("movablelimits", false);
    }
    let [below, above, primes] = [null, null, ""];
    for (;;) {
      if (this.accept("'")) primes += "′";
      else if (!below && this.accept("_")) below = this.argument();
      else if (!above && this.accept("^")) above = this.argument();
      else break;
    }
    need(!["^", "_"].includes(this.peek()));
    // A font's prime is raised already, so it is not a superscript.
    const base = primes ? row(atom.node, tight(primes)) : atom.node;
    return { node: scripted(base, below, above, atom.stacked), kind: atom.kind };
  }

  /** @returns {Element} A group, or else one token, as in \frac12. */
  argument() {
    return this.atom(false).node;
  }

  /** @returns {?Element} What is in the next brackets, if brackets are next. */
  optionalArgument() {
    if (!this.accept("[")) return null;
    const inner = this.row("]");
    need(this.accept("]"));
    return inner;
  }

  /** @param {boolean} wholeNumber Whether a digit takes the digits after it along. @returns {Atom} */
  atom(wholeNumber) {
    return this.nested(() => {
      if (this.peek() === "{") return { node: this.group() };
      const token = this.take();
      if (!/^\d$/.test(token)) return this.symbol(token) ?? this.command(token) ?? this.character(token);
      const digits = token + (wholeNumber ? this.match(REST_OF_NUMBER)[0].replaceAll("{,}", ",") : "");
      return { node: node("mn", {}, [...digits].map((digit) => symbols.inFont(digit, this.font)).join("")) };
    });
  }

  /** @param {string} character @param {boolean} upright @returns {Atom} */
  letter(character, upright) {
    const attributes = upright || this.font === "upright" ? { mathvariant: "normal" } : {};
    return { node: node("mi", attributes, symbols.inFont(character, this.font)) };
  }

  /** A token that takes no argument. @param {string} token @returns {Atom | undefined} */
  symbol(token) {
    const operator = (text, attributes) => ({ node: node("mo", attributes, text), kind: "operator" });
    let text;
    if ((text = symbols.LETTERS.get(token))) return this.letter(text, false);
    if ((text = symbols.UPRIGHT.get(token))) return this.letter(text, true);
    if ((text = symbols.OPERATORS.get(token))) return operator(text, { stretchy: false });
    if ((text = symbols.LARGE_OPERATORS.get(token))) return { ...operator(text), stacked: true };
    if ((text = symbols.INTEGRALS.get(token))) return operator(text);
    if ((text = symbols.OPENING.get(token))) return { node: tight(text), kind: "opening" };
    if ((text = symbols.CLOSING.get(token) ?? symbols.BARS.get(token))) return { node: tight(text) };
    if ((text = symbols.SPACES.get(token))) return { node: space(text), kind: "operator" };
    if (symbols.FUNCTIONS.has(token)) return namedFunction(token.slice(1), false);
    if (symbols.FUNCTIONS_WITH_LIMITS.has(token)) return namedFunction(token.slice(1), true);
  }

  /** A token that takes arguments. @param {string} token @returns {Atom | undefined} */
  command(token) {
    const accented = (mark, stretchy) =>
      ({ node: node("mover", { accent: true }, this.argument(), tight(mark, { stretchy })) });
    let value;
    if ((value = COMMANDS.get(token))) return value(this);
    if ((value = symbols.ACCENTS.get(token))) return accented(value, false);
    if ((value = symbols.WIDE_ACCENTS.get(token))) return accented(value, true);
    if ((value = symbols.TEXT_STYLES.get(token))) return { node: this.text(value) };
    if ((value = symbols.DECORATIONS.get(token))) {
      return { node: node("mrow", { class: value }, this.argument()) };
    }
    if ((value = symbols.DELIMITER_SIZES.get(token))) {
      return { node: row(fence(this.delimiter(), { minsize: `${value}em`, maxsize: `${value}em` })) };
    }
    if ((value = symbols.FONTS.get(token))) {
      this.font = value;
      return { node: this.argument() };
    }
  }

  /** A character that stands for itself. @param {string} token @returns {Atom} */
  character(token) {
    need(/^[^\\{}&^_#$]$/u.test(token));
    if (/\p{L}/u.test(token)) return this.letter(token, false);
    if (/[.!?%]/.test(token)) return { node: tight(token) };
    return { node: node("mo", { stretchy: false }, TYPED_OPERATORS.get(token) ?? token), kind: "operator" };
  }

  /** @returns {string} */
  delimiter() {
    const token = this.take();
    const known = DELIMITERS.find((one) => one.has(token));
    need(known);
    return known.get(token);
  }

  /** @returns {Element} What follows \left, up to the delimiter after its \right. */
  leftToRight() {
    const opening = this.delimiter();
    const inner = [this.row()];
    while (this.accept("\\middle")) {
      inner.push(fence(this.delimiter(), { lspace: "0.2em", rspace: "0.2em" }), this.row());
    }
    need(this.accept("\\right"));
    return fenced(opening, inner, this.delimiter());
  }

  /** @returns {Element} What follows \begin, up to the name after its \end. */
  environment() {
    const name = this.verbatim();
    const layout = ENVIRONMENTS.get(name.replace(/\*$/, ""));
    need(layout);
    const columns = name === "array" ? arrayColumns(this.verbatim()) : layout.columns;
    const lines = this.lines();
    need(this.accept("\\end") && this.verbatim() === name);
    return fenced(layout.opening, table(lines, { ...layout, columns }), layout.closing);
  }

  /** @returns {string} The source in the next braces. */
  verbatim() {
    need(this.accept("{"));
    const start = this.at;
    for (let open = 1; open > 0; ) {
      const token = this.take();
      need(token);
      open += Number(token === "{") - Number(token === "}");
    }
    return this.source.slice(start, this.at - 1);
  }

  /** Words in braces, which may have $formulas$ among them. @param {string} style @returns {Element} */
  text(style) {
    const parts = this.verbatim().split(/(?<!\\)\$/);
    need(parts.length % 2 === 1);
    return row(parts.map((part, index) => {
      if (index % 2 === 1) return new Parser(part, this.depth).formula();
      need(!/\\[a-zA-Z()]/.test(part));
      const words = part.replace(/\\[,;:]|~/g, " ").replace(/\\(.)|[{}]/gs, "$1");
      // MathML trims ordinary spaces.
      return node("mtext", { class: style }, words.replace(/\s+/g, "\u00a0"));
    }));
  }
}

/**
 * Gives null if the source is unfinished, too large, or has a command that is not known here.
 * @type {(source: string, display: boolean) => ?MathMLElement}
 */
export function latex(source, display) {
  if (source.length > MAX_FORMULA_LENGTH || !source.trim()) return null;
  try {
    return node("math", { display: display ? "block" : "inline" }, new Parser(source, 0).formula());
  } catch (error) {
    if (error instanceof NotUnderstood) return null;
    throw error;
  }
}
