// The search box and its list of hits. It hides nothing, so clearing it keeps the reader's place.
// It looks through items of the form {label, texts, reveal}. `reveal` shows one, and gives its node.

const HITS_LISTED = 200;
const search = { items: null, findItems: () => [], pattern: null, hits: [], current: -1 };

function withMarks(text) {
  // The pattern has one group, so every second piece is a match.
  return text.split(search.pattern).map((piece, n) => (n % 2 ? make("mark", "", piece) : piece));
}

function snippetOf(item) {
  const text = item.texts.find((each) => each && search.pattern.test(each));
  const start = Math.max(text.search(search.pattern) - 24, 0);
  return (start ? "…" : "") + text.slice(start, start + 240);
}

function markMatches(node) {
  const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
  const found = [];
  while (walker.nextNode()) {
    if (search.pattern.test(walker.currentNode.data)) found.push(walker.currentNode);
  }
  found.forEach((text) => text.replaceWith(make("span", "found", withMarks(text.data))));
}

function clearMarks() {
  document.querySelectorAll(".found").forEach((node) => node.replaceWith(node.textContent));
}

function drawHits() {
  const { pattern, hits, current } = search;
  const start = Math.max(current, 0) - (Math.max(current, 0) % HITS_LISTED);
  const rows = hits.slice(start, start + HITS_LISTED).map((hit, n) => {
    const row = button([make("span", "label", hit.label), make("span", "line", withMarks(snippetOf(hit)))], () => {
      goToHit(start + n);
      byId("next-hit").focus({ preventScroll: true });
    });
    row.className = start + n === current ? "row chosen" : "row";
    row.tabIndex = -1;
    return row;
  });
  byId("hits").replaceChildren(...rows);
  for (const id of ["hits", "previous-hit", "next-hit"]) byId(id).hidden = !hits.length;
  const position = current < 0 ? count(hits.length, "hit") : `${figure(current + 1)} of ${figure(hits.length)}`;
  byId("hit-count").textContent = pattern ? position : "";
  if (current >= 0) scrollInside(byId("hits"), rows[current - start], rows[0].offsetHeight);
}

function goToHit(index) {
  search.current = (index + search.hits.length) % search.hits.length;
  clearMarks();
  drawHits();
  const node = search.hits[search.current].reveal();
  markMatches(node);
  const first = node.querySelector(".lines mark") ?? node;
  first.scrollIntoView({ block: node.closest(".pane") ? "nearest" : "center" });
}

// Goes to the next hit, or with -1 to the one before.
function stepThroughHits(direction) {
  if (search.hits.length) goToHit(search.current < 0 && direction < 0 ? -1 : search.current + direction);
}

function runSearch() {
  const query = byId("search").value.trim();
  search.items ??= search.findItems();
  search.pattern = query ? new RegExp(`(${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i") : null;
  search.hits = query ? search.items.filter((item) => item.texts.some((text) => text && search.pattern.test(text))) : [];
  search.current = -1;
  clearMarks();
  drawHits();
}

// `findItems` is called at the first search.
function startSearch(findItems) {
  search.findItems = findItems;
  byId("search").oninput = runSearch;
  byId("search").onkeydown = (event) => {
    if (event.key === "Enter") stepThroughHits(event.shiftKey ? -1 : 1);
    if (event.key !== "Escape") return;
    event.target.value = "";
    runSearch();
    event.target.blur();
    if (data.steps) focusChosenTurn();
  };
  byId("next-hit").onclick = () => stepThroughHits(1);
  byId("previous-hit").onclick = () => stepThroughHits(-1);
}
