// The Prompt and Changes views of the chosen turn.

const promptBox = make("div", "box");
promptBox.id = "prompt";
// The node of each section that is drawn.
let sectionNodes = new Map();
// What the reader has opened or closed stays so at other turns.
const isOpenBySection = new Map();

function drawPrompt(store, turn) {
  const prompt = promptAt(store, turn);
  const earlier = new Set(turn ? promptAt(store, turn - 1).sections : prompt.sections);
  sectionNodes = new Map();
  const nodes = prompt.sections.map((section) => {
    const summary = make(
      "summary",
      "row",
      make("span", "line", section.title),
      make("span", "flag", !earlier.has(section) && "new at this turn"),
      make("span", "facts", section.size),
    );
    const node = folded("section", summary, () => linesNode(rowsOf(store, section)));
    summary.onclick = () => isOpenBySection.set(section, !node.open);
    node.setOpen(isOpenBySection.get(section) ?? (section.group === "system" || section === prompt.sections.at(-1)));
    sectionNodes.set(section, node);
    return node;
  });
  promptBox.replaceChildren(make("div", "", nodes, prompt.notes.map((note) => make("p", "note", note))));
}

function drawChanges(store, turn) {
  const nodes = [];
  const warning = headingAt(place)?.warning;
  if (warning) nodes.push(make("p", "warning", warning));
  if (turn === 0) {
    nodes.push(make("p", "note", "There is no earlier turn to compare with."));
  } else {
    const after = promptAt(store, turn);
    const changes = changesBetween(promptAt(store, turn - 1), after);
    if (!changes.length) nodes.push(make("p", "note", "Nothing differs in the tools, text and settings that are recorded."));
    nodes.push(changeNodes(changes), after.notes.map((note) => make("p", "note", note)));
  }
  promptBox.replaceChildren(make("div", "", nodes));
}

// What a search looks through: each line of the sections that `isWanted`, at the first turn that has it.
// `show` gets that turn, and draws its prompt.
function searchableSections(store, isWanted, labelOf, show) {
  const firstTurns = new Map();
  store.prompts.forEach((prompt, turn) => {
    for (const id of prompt.standing.concat(prompt.conversation)) {
      if (!Array.isArray(id) && !firstTurns.has(id)) firstTurns.set(id, turn);
    }
  });
  return [...firstTurns].flatMap(([id, turn]) => {
    const section = store.sections[id];
    if (!isWanted(section)) return [];
    return section.text.split("\n").map((line, n) => ({
      label: labelOf(section, turn),
      texts: [line],
      reveal: () => {
        show(turn);
        sectionNodes.get(section).setOpen(true);
        return sectionNodes.get(section).querySelector(".lines").children[(section.head ?? 0) + n];
      },
    }));
  });
}
