// What differs between two prompts. The Changes view and a trial's edit both show it.

// A list of {what, title, group, size, rows}, in which the edits come before what is only new.
function changesBetween(before, after) {
  // Sections of one store are the same object if they are equal. Those of two are compared by text.
  const identity = (store) => (section) =>
    before.store === after.store ? section : JSON.stringify([section.title, rowsOf(store, section).map((row) => row.text)]);
  const keys = [before, after].map((prompt) => prompt.sections.map(identity(prompt.store)));
  const pairs = align(...keys);
  const gone = new Set(pairs.filter(([, j]) => j === null).map(([i]) => i));
  const signed = (prompt, section, sign) => () => rowsOf(prompt.store, section).map((row) => ({ ...row, sign }));
  const takeGone = (isWanted) => {
    const found = [...gone].find(isWanted);
    gone.delete(found);
    return before.sections[found];
  };

  const edits = [];
  const added = [];
  // The removed sections since the last one that was kept. A new message can replace only these.
  let beside = [];
  for (const [i, j] of pairs) {
    if (j === null) beside.push(i);
    else if (i !== null) beside = [];
    if (i !== null) continue;
    const section = after.sections[j];
    const canBeEdited = (n) => before.sections[n].title === section.title && (section.group !== "messages" || beside.includes(n));
    if (takeGone((n) => keys[0][n] === keys[1][j])) {
      edits.push({ ...section, what: "moved", rows: () => rowsOf(after.store, section) });
      continue;
    }
    const old = takeGone(canBeEdited);
    if (old) edits.push({ ...section, what: "changed", rows: () => diffRows(rowsOf(before.store, old), rowsOf(after.store, section)) });
    else added.push({ ...section, what: "new", rows: signed(after, section, "+") });
  }
  const removed = [...gone].map((i) => ({ ...before.sections[i], what: "removed", rows: signed(before, before.sections[i], "-") }));
  return [...edits, ...settingsChange(before.settings, after.settings), ...removed, ...added];
}

function settingsChange(before, after) {
  const rows = (text) => text.split("\n").map((line) => ({ text: line }));
  return before === after ? [] : [{ what: "changed", title: "settings", rows: () => diffRows(rows(before), rows(after)) }];
}

// A compaction may remove hundreds of sections, so those start open only if they are few.
const MOST_REMOVED_OPEN = 3;

function changeNodes(changes) {
  const areFewRemoved = changes.filter((change) => change.what === "removed").length <= MOST_REMOVED_OPEN;
  return changes.map((change) => {
    const summary = make("summary", "row", make("span", "kind", change.what), make("span", "line", change.title), make("span", "facts", change.size));
    const node = folded(change.what, summary, () => {
      const rows = change.rows();
      return rows.length ? diffNode(rows) : make("p", "note", "It differs only in what this page does not show, such as a hidden secret or an image.");
    });
    node.setOpen(change.what === "removed" ? areFewRemoved : change.what !== "moved");
    return node;
  });
}
