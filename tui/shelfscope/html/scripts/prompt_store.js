// Puts a prompt together again. A store has `sections` and `prompts`, as html/prompts.py describes.

// The prompt at one turn: its sections in order, its settings and its notes.
function promptAt(store, turn) {
  const changed = (before, items) => [].concat(...items.map((item) => (Array.isArray(item) ? before.slice(...item) : item)));
  let standing = [];
  let conversation = [];
  let settings = "";
  for (const prompt of store.prompts.slice(0, turn + 1)) {
    standing = changed(standing, prompt.standing);
    conversation = changed(conversation, prompt.conversation);
    settings = prompt.settings ?? settings;
  }
  const sections = standing.concat(conversation).map((id) => store.sections[id]);
  return { store, sections, settings, notes: store.prompts[turn].notes };
}

// Each line of a section, as {text, source}.
function rowsOf(store, section) {
  const stored = ({ text, margin }) => text.split("\n").map((line, n) => ({ text: line, source: margin[n] }));
  let rows = stored(section);
  if (section.base !== undefined) {
    const base = stored(store.sections[section.base]);
    rows = [...base.slice(0, section.head), ...rows, ...base.slice(base.length - section.tail)];
  }
  rows.forEach((row, n) => (row.source ??= rows[n - 1]?.source ?? ""));
  return rows;
}
