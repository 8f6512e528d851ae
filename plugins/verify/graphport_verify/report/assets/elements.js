// Building elements. Strings only ever become text nodes, so no name can turn into markup.

const data = JSON.parse(document.getElementById("data").textContent);
const diffs = data.verdict?.diffs ?? [];
const diffOf = new Map(diffs.map((diff) => [diff.tensor, diff]));
const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const capitalized = (text) => text[0].toUpperCase() + text.slice(1);

/** Shows the characters that are invisible or that reorder the text around them. */
function visible(text) {
  return text.replace(/[\p{Cc}\p{Cf}\p{Cs}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);
}

function fill(element, children) {
  element.replaceChildren();
  return add(element, children);
}

function add(element, children) {
  for (const child of children.flat()) {
    if (child) element.append(typeof child === "string" ? visible(child) : child);
  }
  return element;
}

/** `kind` is a tag, followed by any classes: "td.number". */
function html(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  return add(element, children);
}

function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return add(element, children);
}

const code = (text) => html("code", text);
const muted = (...children) => html("span.muted", ...children);

/** A name and its type, which goes to a line of its own if both do not fit. */
const typed = (name, type) => html("div.typed", name, muted(code(type)));

function button(kind, onclick, ...children) {
  return Object.assign(html(`button.${kind}`, ...children), { onclick });
}

/** `columns` has a heading and a class for each. Without any heading, there is no such row. */
function table(columns, rows) {
  const row = (tag, cells) =>
    html("tr", cells.map((cell, at) => html(`${tag}.${columns[at]?.[1] ?? ""}`, cell)));
  const head = columns.length > 0 && row("th", columns.map(([heading]) => heading));
  return html("div.scroll", html("table", head, rows.map((cells) => row("td", cells))));
}

/** The first few, and the rest on request. */
function folded(elements, shown) {
  if (elements.length <= shown + 1) return elements;
  const rest = elements.slice(shown);
  return [...elements.slice(0, shown), html("details", html("summary", `${rest.length} more`), rest)];
}

function largest(numbers, least = -Infinity) {
  return numbers.reduce((a, b) => Math.max(a, b), least);
}
