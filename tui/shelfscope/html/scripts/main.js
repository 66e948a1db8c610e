// Draws the page that the data is for, which is that of a run, of one prompt or of a diff.

const searchableNode = (label, node) => ({ label, texts: [node.textContent], reveal: () => node });

function drawContextPage() {
  if (data.bill.length) byId("overview").append(card("Tokens by source", "wide", tokenBars(data.bill)));
  drawPrompt(data, 0);
  byId("toolbar").append(button("Open or close all", () => foldAll(promptBox)));
  byId("main").append(card("Prompt", "", promptBox));
  const rows = data.entries.map((cells) => make("tr", "", cells.map((cell) => make("td", "", cell, " "))));
  if (rows.length) byId("main").append(card("What became of each entry", "", make("table", "", rows)));
  startSearch(() => [
    ...searchableSections(data, () => true, (section) => section.title, () => {}),
    ...rows.map((row) => searchableNode("entry", row)),
  ]);
  return { z: () => foldAll(promptBox) };
}

function drawDiffPage() {
  const side = (className, sign, label, name) => make("p", `side ${className}`, make("b", "", `${sign} ${label}`), make("span", "", name));
  const { before, after } = data.sides;
  byId("overview").append(card("What is compared", "wide", side("removed", "-", "Before", before), side("added", "+", "After", after)));
  const blocks = data.diffs.map(blockNode);
  data.diffs.forEach((diff, n) => byId("main").append(card(diff.title, "diff", blocks[n])));
  startSearch(() => blocks.flatMap((block, n) => [...block.children].map((row) => searchableNode(data.diffs[n].title, row))));
  return {};
}

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

function drawPage() {
  if (data.steps) return drawRunPage();
  return data.diffs ? drawDiffPage() : drawContextPage();
}

document.title = data.title;
byId("title").textContent = data.title;
// On a narrow screen, the subtitle breaks between its facts.
byId("subtitle").append(...data.subtitle.split(/(?<= · )/).map((fact) => make("span", "", fact)));
byId("theme").onclick = switchTheme;

const focusSearch = () => {
  byId("search").focus();
  byId("search").select();
};
const keys = { f: focusSearch, "/": focusSearch, n: () => stepThroughHits(1), N: () => stepThroughHits(-1), ...drawPage() };
document.onkeydown = (event) => {
  // The browser keeps its own keys, such as Alt+← for Back and Ctrl+F.
  if (event.target === byId("search") || event.altKey || event.ctrlKey || event.metaKey || !keys[event.key]) return;
  event.preventDefault();
  keys[event.key]();
};
