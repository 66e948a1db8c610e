// The chart of what the context is made of at each turn. A click goes to that turn.

const LAYERS = ["system", "tools", "messages", "tool results"];

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function chartMarks({ layers, breaks, compactions }) {
  const mark = (sign) => (turn) => {
    const node = make("span", "", sign);
    node.style.left = `${(100 * (turn + 0.5)) / layers.length}%`;
    return node;
  };
  const otherBreaks = breaks.filter((turn) => !compactions.includes(turn));
  return make("div", "axis", otherBreaks.map(mark("!")), compactions.map(mark("c")));
}

// Gives nothing for a run of one turn, or one that records no tokens.
function chartCard() {
  const { layers, breaks, compactions } = data.chart;
  const total = (sizes) => sizes.reduce((sum, size) => sum + size, 0);
  const top = layers.reduce((most, sizes) => Math.max(most, total(sizes)), 0);
  if (!top || layers.length < 2) return null;

  const svg = shape("svg", { viewBox: `0 0 ${layers.length} 100`, preserveAspectRatio: "none", "aria-hidden": true });
  for (const layer of [3, 2, 1, 0]) {
    const stairs = layers.map((sizes, n) => `V${100 - (100 * total(sizes.slice(0, layer + 1))) / top}H${n + 1}`);
    svg.append(shape("path", { d: `M0 100${stairs.join("")}V100Z`, fill: `var(--layer${layer})` }));
  }
  const cursor = shape("rect", { width: 1, height: 100, class: "cursor" });
  svg.append(cursor);
  svg.onclick = (event) => {
    const { left, width } = svg.getBoundingClientRect();
    go({ agent: 0, turn: Math.floor(((event.clientX - left) / width) * layers.length) }, { jumps: true });
  };

  const legend = make("p", "chart-legend");
  onMove.push(() => {
    const turn = place.agent ? Number(cursor.getAttribute("x")) : place.turn;
    cursor.setAttribute("x", turn);
    const items = LAYERS.map((name, layer) => {
      const swatch = make("i", "");
      swatch.style.background = `var(--layer${layer})`;
      return make("span", "legend", swatch, `${name} ${figure(layers[turn][layer])}`);
    });
    legend.replaceChildren(make("b", "", `Turn ${turn}`), ...items);
    if (breaks.length) legend.append(make("span", "", "! cache break"));
    if (compactions.length) legend.append(make("span", "", "c compaction"));
  });
  return card(`Context at each turn, up to ${count(top, "token")}`, "wide", svg, chartMarks(data.chart), legend);
}
