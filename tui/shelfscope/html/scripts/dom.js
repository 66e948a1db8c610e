"use strict";
// The page's data, and the elements that every part uses.
// Every string goes in as a text node, never as markup.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const figure = (number) => number.toLocaleString("en");
const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

// A child may be a list of children. One that is empty, false or missing is left out.
function make(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

function button(label, onClick) {
  const node = make("button", "", label);
  node.type = "button";
  node.onclick = onClick;
  return node;
}

function card(title, className, ...content) {
  return make("section", `card ${className}`, make("h2", "", title), ...content);
}

// A table of names and tokens, with a bar for each. The largest comes first.
function tokenBars(rows) {
  const cells = rows.map(([name, tokens]) => {
    const bar = make("i", "");
    bar.style.width = `${(100 * tokens) / (rows[0][1] || 1)}%`;
    return [make("span", "", name), make("span", "number", `≈${figure(tokens)}`), make("span", "bar", bar)];
  });
  return make("div", "token-bars", cells);
}

// Lines of text, each with an optional source. A source shows only where it changes.
// A row is {text, source}. In a diff it also has a sign, and `nodes` in which changed words are marked.
function linesNode(rows) {
  const hasSources = rows.some((row) => row.source);
  const nodes = rows.map((row, n) => {
    const above = rows[n - 1];
    const isNewSource = row.source !== above?.source;
    return make(
      "div",
      `text-line ${{ "+": "added", "-": "removed" }[row.sign] ?? ""}`,
      hasSources && sourceNode(isNewSource && row.source),
      make("span", "text", row.sign && make("span", "sign", row.sign), row.nodes ?? row.text),
    );
  });
  const node = make("div", "lines", nodes);
  node.style.setProperty("--longest-source", rows.reduce((most, row) => Math.max(most, row.source?.length ?? 0), 0));
  return node;
}

// A source that is too long loses its start, so that the file's name and the line stay.
function sourceNode(source) {
  const node = make("span", "source", source && make("bdi", "", source));
  if (source) node.title = source;
  return node;
}

// Its content is made when it is first opened, so that a long run loads quickly.
function folded(className, summary, content) {
  const node = make("details", className, summary);
  let isFilled = false;
  const fill = () => {
    if (!node.open || isFilled) return;
    isFilled = true;
    node.append(make("div", "content", content()));
  };
  node.addEventListener("toggle", fill);
  node.setOpen = (isOpen) => {
    node.open = isOpen;
    fill();
  };
  return node;
}

// Opens all that is folded inside `box`, or closes it all if nothing is left to open.
function foldAll(box) {
  const closed = () => [...box.querySelectorAll("details:not([open])")].filter((node) => node.offsetParent);
  if (!closed().length) {
    box.querySelectorAll("details").forEach((node) => node.setOpen(false));
    return;
  }
  for (let nodes = closed(); nodes.length; nodes = closed()) {
    nodes.forEach((node) => node.setOpen(true));
  }
}

// Scrolls only `box`, so that `node` is `gap` pixels below its top.
function scrollInside(box, node, gap = 0) {
  box.scrollTop += node.getBoundingClientRect().top - box.getBoundingClientRect().top - gap;
}
