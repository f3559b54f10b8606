// Renders Markdown as DOM nodes. Nothing is parsed as HTML and nothing is fetched, so a model's output cannot
// inject markup.

const MAX_DEPTH = 12;
const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const HEADING = /^(#{1,6})\s+(.*)/;
const RULE = /^ {0,3}([-*_])(?: *\1){2,} *$/;
const QUOTE = /^ {0,3}> ?/;
const ITEM = /^( *)([-*+]|\d{1,9}[.)]) +/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[\s|:-]+$/;
// Inline markup spans at most 2,000 characters, which bounds the search after an unmatched marker.
const SPAN = new RegExp([
  /\\(?<escaped>[\\`*_~[\]|#<>])/,
  /(?<ticks>`{1,3})(?<code>[^`].{0,2000}?)\k<ticks>/,
  /\*\*(?<strong>\S.{0,2000}?)(?<=\S)\*\*(?!\*)/,
  /~~(?<del>\S.{0,2000}?)~~/,
  /(?<![\w*])(?<mark>[*_])(?<em>[^\s*_].{0,2000}?)(?<=[^\s*])\k<mark>(?![\w*])/,
  /!?\[(?<label>[^[\]]{1,2000})\]\((?<url>(?:https?:\/\/|mailto:)[^\s()]{1,2000})\)/,
].map((part) => part.source).join("|"), "gs");

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) node.append(child);
  return node;
}

function spans(text, depth = 0) {
  if (depth > MAX_DEPTH) return [text];
  const nodes = [];
  let done = 0;
  for (const { 0: whole, index, groups } of text.matchAll(SPAN)) {
    nodes.push(text.slice(done, index));
    done = index + whole.length;
    const tag = ["strong", "del", "em"].find((name) => groups[name]);
    if (tag) nodes.push(element(tag, {}, spans(groups[tag], depth + 1)));
    else if (groups.code) nodes.push(element("code", {}, groups.code));
    else if (groups.escaped) nodes.push(groups.escaped);
    else nodes.push(element("a", { href: groups.url, title: groups.url, target: "_blank", rel: "noreferrer" }, groups.label));
  }
  return [...nodes, text.slice(done)];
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

function table(lines) {
  const row = (tag) => (line) => {
    const cells = line.trim().replace(/^\||(?<!\\)\|$/g, "").split(/(?<!\\)\|/);
    return element("tr", {}, cells.map((cell) => element(tag, {}, spans(cell.trim()))));
  };
  const [header, , ...body] = takeWhile(lines, (line) => line.includes("|"));
  return element("table", {}, row("th")(header), body.map(row("td")));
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
  const continuesParagraph = (next, at) =>
    at === 0 || (next.trim() && !startsTable(lines, at) && ![FENCE, RULE, HEADING, QUOTE, ITEM].some((kind) => kind.test(next)));
  return element("p", {}, spans(takeWhile(lines, continuesParagraph).join("\n")));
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
