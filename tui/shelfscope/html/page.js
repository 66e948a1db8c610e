"use strict";
// Draws the page from its data. Every string goes in as a text node, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const LAYERS = ["system", "tools", "messages", "tool results"];
let query = "";
let turn = 0;
// Each part of the page adds the functions that bring it up to date.
const onTurn = [];
const onSearch = [];

function make(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function section(parent, title, content, className = "") {
  const heading = make("h2", "", title);
  parent.append(make("section", className, heading, ...content));
  return heading;
}

const matches = (...texts) => texts.some((text) => text?.toLowerCase().includes(query));

function marked(className, text) {
  const node = make("span", className);
  const lower = text.toLowerCase();
  let from = 0;
  for (let at; query && (at = lower.indexOf(query, from)) >= 0; from = at + query.length) {
    node.append(text.slice(from, at), make("mark", "", text.slice(at, at + query.length)));
  }
  node.append(text.slice(from));
  return node;
}

function lines({ text, margin }) {
  const node = make("div", "lines");
  if (!margin?.length) node.append(marked("whole", text));
  else text.split("\n").forEach((line, n) => {
    const colour = { "+": "added", "-": "removed" }[margin[n]] ?? "";
    node.append(make("span", `margin ${colour}`, margin[n] ?? ""), marked(colour, line || " "));
  });
  return node;
}

// The content is made when it is first opened, so that a long run opens quickly.
function folded(className, summary, content, isOpen) {
  const node = make("details", className, make("summary", "", ...summary));
  const fill = () => node.open && node.children.length === 1 && node.append(...content());
  node.addEventListener("toggle", fill);
  node.open = isOpen;
  fill();
  return node;
}

function selectTurn(chosen, scrolls = true) {
  turn = Math.max(0, Math.min(chosen, data.prompts.length - 1));
  onTurn.forEach((update) => update(scrolls));
}

function drawVerdict() {
  const rows = data.verdict.map((line) => {
    const advice = make("span", "muted", line.advice && ` · ${line.advice}`);
    const row = make("button", "verdict", make("b", "", line.cost), line.text, advice);
    row.onclick = () => selectTurn(line.turn);
    return row;
  });
  section(byId("top"), "Verdict", rows);
}

function drawChart() {
  const { layers, breaks, compactions } = data.chart;
  const total = (each, upTo = 4) => each.slice(0, upTo).reduce((sum, size) => sum + size, 0);
  const top = layers.reduce((most, each) => Math.max(most, total(each)), 0);
  if (!top) return;
  const shape = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    Object.entries(attributes).forEach(([name, value]) => node.setAttribute(name, value));
    return node;
  };
  const svg = shape("svg", { viewBox: `0 0 ${layers.length} 100`, preserveAspectRatio: "none" });
  for (const layer of [3, 2, 1, 0]) {
    const steps = layers.map((each, n) => `V${100 - (100 * total(each, layer + 1)) / top}H${n + 1}`);
    svg.append(shape("path", { d: `M0 100${steps.join("")}V100Z`, fill: `var(--layer${layer})` }));
  }
  const cursor = shape("rect", { width: 1, height: 100, fill: "var(--text)", opacity: 0.3 });
  svg.append(cursor);
  svg.onclick = (event) => selectTurn(Math.floor((event.offsetX / svg.clientWidth) * layers.length));
  const axis = make("div", "axis");
  for (const [turns, sign] of [[breaks.filter((n) => !compactions.includes(n)), "!"], [compactions, "c"]]) {
    for (const n of turns) {
      axis.append(make("span", "", sign));
      axis.lastChild.style.left = `${(100 * (n + 0.5)) / layers.length}%`;
    }
  }
  const legend = make("p", "legend muted");
  onTurn.push(() => {
    cursor.setAttribute("x", turn);
    legend.replaceChildren(`Turn ${turn}:`);
    LAYERS.forEach((name, layer) => {
      const swatch = make("i", "");
      swatch.style.background = `var(--layer${layer})`;
      legend.append(swatch, `${name} ${layers[turn][layer].toLocaleString("en")}`);
    });
    legend.append(" · ! cache break · c compaction");
  });
  section(byId("top"), `Context, up to ${top.toLocaleString("en")} tokens`, [svg, axis, legend]);
}

const stepMatches = (step) =>
  matches(step.line, step.text, step.arguments?.text) || (step.steps ?? []).some(stepMatches);

function stepNode(step) {
  const isTurn = step.kind === "turn";
  const flag = step.steps && step.kind !== "side request" ? "sub-agent" : isTurn && step.text ? "! cache break" : "";
  const summary = [
    make("span", "kind", isTurn ? `turn ${step.turn}` : step.kind),
    marked("line", step.line),
    make("span", "flag", flag),
    make("span", "muted", step.facts ?? ""),
  ];
  const content = () => [
    ...[step.arguments, step].filter((part) => part?.text).map(lines),
    ...(step.steps ?? []).filter((inner) => !query || stepMatches(inner)).map(stepNode),
  ];
  return folded(step.kind, summary, content, false);
}

function drawTimeline() {
  const box = make("div", "box tall");
  const heading = section(byId("main"), "", [box]);
  let turnNodes;
  const draw = () => {
    const steps = query ? data.steps.filter(stepMatches) : data.steps;
    turnNodes = new Map();
    box.replaceChildren();
    for (const step of steps) {
      const node = box.appendChild(stepNode(step));
      if (step.kind === "turn") turnNodes.set(step.turn, node);
      if (step.turn >= 0) node.firstChild.onclick = () => selectTurn(step.turn, false);
    }
    heading.textContent = query ? `Timeline: ${steps.length} of ${data.steps.length} steps` : "Timeline";
  };
  draw();
  onSearch.push(draw);
  onTurn.push((scrolls) => {
    box.querySelector(".chosen")?.classList.remove("chosen");
    turnNodes.get(turn)?.classList.add("chosen");
    if (scrolls && turnNodes.has(turn)) box.scrollTop = turn && turnNodes.get(turn).offsetTop;
  });
}

// A prompt is stored as changes to the one before it. html/prompts.py describes the form.
function sectionsAt(wanted) {
  const changed = (before, items) =>
    [].concat(...items.map((item) => (Array.isArray(item) ? before.slice(...item) : item)));
  let standing = [];
  let conversation = [];
  for (const prompt of data.prompts.slice(0, wanted + 1)) {
    standing = changed(standing, prompt.standing);
    conversation = changed(conversation, prompt.conversation);
  }
  return standing.concat(conversation);
}

// A section with a base is stored without the first and last lines that it shares with that base.
function wholeSection(id) {
  const own = data.sections[id];
  if (own.base === undefined) return own;
  const rows = ({ text, margin }) => text.split("\n").map((line, n) => [margin[n] ?? "", line]);
  const base = rows(data.sections[own.base]);
  const all = [...base.slice(0, own.head), ...rows(own), ...base.slice(base.length - own.tail)];
  const margin = all.map((row) => row[0]);
  const text = all.map((row) => row[1]).join("\n");
  return { ...own, text, margin: margin.some(Boolean) ? margin : [] };
}

function drawPrompt() {
  const box = make("div", data.steps ? "box tall" : "box");
  const heading = section(byId("main"), "Prompt", [box]);
  const draw = () => {
    const before = new Set(turn ? sectionsAt(turn - 1) : sectionsAt(0));
    box.replaceChildren();
    for (const id of sectionsAt(turn)) {
      const part = wholeSection(id);
      if (query && !matches(part.title, part.text)) continue;
      const summary = [
        marked("line", part.title),
        make("span", "flag", before.has(id) ? "" : "new at this turn"),
        make("span", "muted", part.size),
      ];
      box.append(folded("", summary, () => [lines(part)], part.group === "system" || query.length > 2));
    }
    for (const note of data.prompts[turn].notes) box.append(lines({ text: note }));
    if (data.steps) heading.textContent = `Prompt at turn ${turn} (← and → change it)`;
  };
  onTurn.push(draw);
  onSearch.push(draw);
}

function drawTable(parent, title, rows) {
  const nodes = rows.map((row) => make("tr", "", ...row.map((cell) => make("td", "", cell))));
  section(parent, title, [make("div", "box", make("table", "", ...nodes))], "wide");
  onSearch.push(() => nodes.forEach((node) => (node.hidden = !matches(node.textContent))));
}

function drawBill() {
  const rows = data.bill.map(([source, tokens]) => {
    const bar = make("div", "bar");
    bar.style.width = `${(100 * tokens) / (data.bill[0][1] || 1)}%`;
    return [source, `≈${tokens.toLocaleString("en")}`, bar];
  });
  drawTable(byId("top"), "Tokens by source", rows);
}

function drawDiffs() {
  const draw = () => {
    byId("main").replaceChildren();
    for (const diff of data.diffs.filter((each) => matches(each.title, each.text))) {
      section(byId("main"), diff.title, [lines(diff)], "wide");
    }
  };
  draw();
  onSearch.push(draw);
}

document.title = byId("title").textContent = data.title;
byId("subtitle").textContent = data.subtitle;
byId("footer").append(...(data.footer ?? []));
if (data.verdict?.length) drawVerdict();
if (data.chart) drawChart();
if (data.bill) drawBill();
if (data.steps) drawTimeline();
if (data.prompts?.length) drawPrompt();
if (data.table?.rows.length) drawTable(byId("main"), data.table.title, data.table.rows);
if (data.diffs) drawDiffs();
if (data.prompts?.length) selectTurn(0);

byId("search").oninput = (event) => {
  query = event.target.value.trim().toLowerCase();
  onSearch.forEach((update) => update());
};
byId("theme").onclick = () => {
  const style = document.documentElement.style;
  const isDark = (style.colorScheme || (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  style.colorScheme = isDark ? "light" : "dark";
};
document.onkeydown = (event) => {
  if (event.target === byId("search")) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step && data.steps && data.prompts.length) selectTurn(turn + step);
  if (event.key === "/") {
    event.preventDefault();
    byId("search").focus();
  }
};
