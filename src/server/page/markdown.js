// Renders Markdown as DOM nodes. Nothing is parsed as HTML and nothing is fetched, so a model's output cannot
// inject markup.

import { element } from "./dom.js";
import { formulaAt, formulaNode, linesOfFormula } from "./formula.js";

const MAX_DEPTH = 12;
const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const HEADING = /^(#{1,6})\s+(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
// Inline markup spans at most 2,000 characters, which bounds the search after an unmatched marker.
const SPAN = new RegExp([
  /\\(?<escaped>[\\`*_~[\]|#<>$])/,
  /(?<opening>\$+|\\\()/,
  /(?<ticks>`{1,3})(?<code>[^`].{0,2000}?)\k<ticks>/,
  /\*\*(?<strong>\S.{0,2000}?)(?<=\S)\*\*(?!\*)/,
  /~~(?<del>\S.{0,2000}?)~~/,
  /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_].{0,2000}?)(?<=[^\s*])\k<mark>(?![\w*])/,
  /!?\[(?<label>[^[\]]{1,2000})\]\((?<url>(?:https?:\/\/|mailto:)[^\s()]{1,2000})\)/,
].map((part) => part.source).join("|"), "gs");

/** @type {(groups: Record<string, string>, depth: number) => Node | string} */
function marked(groups, depth) {
  const tag = ["strong", "del", "em"].find((name) => groups[name]);
  if (tag) return element(tag, {}, spans(groups[tag], depth + 1));
  if (groups.code) return element("code", {}, groups.code);
  if (!groups.url) return groups.escaped ?? groups.opening;
  const link = { href: groups.url, title: groups.url, target: "_blank", rel: "noreferrer" };
  return element("a", link, groups.label);
}

function spans(text, depth = 0) {
  if (depth > MAX_DEPTH) return [text];
  const nodes = [];
  for (let done = 0; ; ) {
    SPAN.lastIndex = done;
    const match = SPAN.exec(text);
    if (!match) return [...nodes, text.slice(done)];
    const before = text.slice(done, match.index);
    const formula = formulaAt(text, match.index);
    const math = formula && formulaNode(formula);
    done = match.index + (formula?.written ?? match[0]).length;
    if (math && formula.display) {
      // A displayed formula has a line of its own, so the line breaks around it would be blank lines.
      nodes.push(before.trimEnd(), math);
      done += indent(text.slice(done));
    } else {
      nodes.push(before, math ?? formula?.written ?? marked(match.groups, depth));
    }
  }
}

// Removes the leading lines that pass the test, and returns them.
function takeWhile(lines, test) {
  const end = lines.findIndex((line, index) => !test(line, index));
  return lines.splice(0, end < 0 ? lines.length : end);
}

const indent = (line) => line.search(/\S|$/);
const startsTable = (lines, at) => lines[at].includes("|") && TABLE_RULE.test(lines[at + 1] ?? "");

function code(lines) {
  const opening = lines.shift();
  const fence = opening.match(FENCE)[1];
  const body = takeWhile(lines, (line) => !line.trim().startsWith(fence));
  lines.shift();
  const text = body.map((line) => line.slice(Math.min(indent(line), indent(opening)))).join("\n");
  return element("pre", {}, element("code", {}, text));
}

function list(lines, depth) {
  const [, margin, first] = lines[0].match(ITEM);
  const numbered = (marker) => /\d/.test(marker);
  const node = numbered(first) ? element("ol", { start: parseInt(first) }) : element("ul");
  for (let item; (item = lines[0]?.match(ITEM)) && numbered(item[2]) === numbered(first); ) {
    const firstLine = lines.shift().slice(item[0].length);
    const rest = takeWhile(lines, (line) => !line.trim() || indent(line) > margin.length + 1);
    const inner = rest.map((line) => line.slice(Math.min(indent(line), item[0].length)));
    node.append(element("li", {}, blocks([firstLine, ...inner], depth + 1)));
  }
  return node;
}

/**
 * A row's cells. If there are more than `columns`, a bar in a formula such as $|x|$ does not end a cell.
 * @type {(line: string, columns: number) => string[]}
 */
function cells(line, columns) {
  const inner = line.trim().replace(/^\||(?<!\\)\|$/g, "");
  const plain = inner.split(/(?<!\\)\|/);
  if (plain.length <= columns) return plain;
  const found = [""];
  for (let at = 0; at < inner.length; ) {
    const piece = formulaAt(inner, at)?.written ?? inner.slice(at, at + (inner[at] === "\\" ? 2 : 1));
    if (piece === "|") found.push("");
    else found[found.length - 1] += piece;
    at += piece.length;
  }
  return found;
}

function table(lines) {
  const [header, rule, ...body] = takeWhile(lines, (line) => line.includes("|"));
  const columns = cells(rule, Infinity).length;
  const row = (tag) => (line) =>
    element("tr", {}, cells(line, columns).map((cell) => element(tag, {}, spans(cell.trim()))));
  return element("table", {}, row("th")(header), body.map(row("td")));
}

/**
 * A line inside a displayed formula never ends the paragraph, though "+ x" looks like a list's item.
 * @type {(lines: string[]) => HTMLElement}
 */
function paragraph(lines) {
  const startsBlock = (at) =>
    startsTable(lines, at) || [FENCE, RULE, HEADING, QUOTE, ITEM].some((kind) => kind.test(lines[at]));
  let end = 0;
  do end += linesOfFormula(lines, end) || 1;
  while (lines[end]?.trim() && !startsBlock(end));
  return element("p", {}, spans(lines.splice(0, end).join("\n")));
}

function block(lines, depth) {
  const [line] = lines;
  if (FENCE.test(line)) return code(lines);
  if (RULE.test(line)) {
    lines.shift();
    return element("hr");
  }
  if (HEADING.test(line)) {
    const [, marks, title] = lines.shift().match(HEADING);
    return element(`h${marks.length}`, {}, spans(title));
  }
  if (QUOTE.test(line)) {
    const quoted = takeWhile(lines, (next) => QUOTE.test(next)).map((next) => next.replace(QUOTE, ""));
    return element("blockquote", {}, blocks(quoted, depth + 1));
  }
  if (ITEM.test(line)) return list(lines, depth);
  if (startsTable(lines, 0)) return table(lines);
  return paragraph(lines);
}

function blocks(lines, depth) {
  if (depth > MAX_DEPTH) return [element("p", {}, lines.join("\n"))];
  const nodes = [];
  while (lines.length > 0) {
    if (lines[0].trim()) nodes.push(block(lines, depth));
    else lines.shift();
  }
  return nodes;
}

export const markdown = (text) => blocks(text.split(/\r?\n/), 0);
