// Compares two lists, two texts line by line, or two lines word by word.

// Matching takes quadratic time, so past this many pairs only the two ends are matched.
const MOST_PAIRS = 4_000_000;

// Gives a list of [i, j]: the index of an item in each list, or null in the list that lacks it.
function align(before, after) {
  const shorter = Math.min(before.length, after.length);
  let head = 0;
  while (head < shorter && before[head] === after[head]) head++;
  let tail = 0;
  while (head + tail < shorter && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const beforeEnd = before.length - tail;
  const afterEnd = after.length - tail;
  const sharedFrom = sharedLengths(before.slice(head, beforeEnd), after.slice(head, afterEnd));

  const pairs = Array.from({ length: head }, (_, n) => [n, n]);
  let i = head;
  let j = head;
  while (i < beforeEnd && j < afterEnd) {
    if (before[i] === after[j]) pairs.push([i++, j++]);
    else if (sharedFrom(i + 1 - head, j - head) >= sharedFrom(i - head, j + 1 - head)) pairs.push([i++, null]);
    else pairs.push([null, j++]);
  }
  while (i < beforeEnd) pairs.push([i++, null]);
  while (j < afterEnd) pairs.push([null, j++]);
  while (i < before.length) pairs.push([i++, j++]);
  return pairs;
}

// Gives a function of (i, j): the length of the longest sequence that the lists share from there on.
function sharedLengths(before, after) {
  if (before.length * after.length > MOST_PAIRS) return () => 0;
  const width = after.length + 1;
  const table = new Uint16Array((before.length + 1) * width);
  const at = (i, j) => table[i * width + j];
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      table[i * width + j] = before[i] === after[j] ? at(i + 1, j + 1) + 1 : Math.max(at(i + 1, j), at(i, j + 1));
    }
  }
  return at;
}

// The rows that differ, each with its sign, and one unchanged row on either side.
function diffRows(before, after) {
  const rows = align(before.map((row) => row.text), after.map((row) => row.text)).map(([i, j]) => {
    if (j === null) return { ...before[i], sign: "-" };
    return { ...after[j], sign: i === null ? "+" : " " };
  });
  const isNearChange = (n) => rows.slice(Math.max(n - 1, 0), n + 2).some((row) => row.sign !== " ");
  const kept = [];
  rows.forEach((row, n) => {
    if (!isNearChange(n)) return;
    if (kept.length && !isNearChange(n - 1)) kept.push({ text: "…", sign: " " });
    kept.push(row);
  });
  return kept;
}

// Marks the words that differ between a removed row and the row that replaced it, if most are kept.
function markWords(removed, added) {
  const sides = [removed, added].map((row) => row.text.match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? []);
  const pairs = align(...sides);
  const kept = pairs.filter((pair) => !pair.includes(null) && sides[0][pair[0]].trim());
  if (kept.length < pairs.length / 8) return;
  // A line that has since been edited is in no file, but it stood where the new line stands.
  removed.source ||= added.source;
  const differs = (n) => pairs[n]?.includes(null) ?? false;
  [removed, added].forEach((row, side) => {
    const stretches = [];
    pairs.forEach((pair, n) => {
      const word = sides[side][pair[side]];
      if (word === undefined) return;
      // A space between two changes joins them, so that a rewording is one change.
      const isChanged = differs(n) || (word === " " && differs(n - 1) && differs(n + 1));
      if (stretches.at(-1)?.isChanged !== isChanged) stretches.push({ isChanged, text: "" });
      stretches.at(-1).text += word;
    });
    row.nodes = stretches.map(({ isChanged, text }) => (isChanged ? make(side ? "ins" : "del", "", text) : text));
  });
}

function diffNode(rows) {
  let removed = [];
  for (const row of rows) {
    if (row.sign === "-") removed.push(row);
    else if (row.sign !== "+") removed = [];
    else if (removed.length) markWords(removed.shift(), row);
  }
  return linesNode(rows);
}

// A block of the page's data: plain `text`, or a diff if it has `signs`.
function blockNode({ text, signs }) {
  if (!signs) return linesNode([{ text }]);
  const isDiff = signs.some((sign) => sign !== " ");
  return diffNode(text.split("\n").map((line, n) => ({ text: line, sign: isDiff && signs[n] })));
}
