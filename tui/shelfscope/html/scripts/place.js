// Where the reader is in a run, and the address that says so: #turn-20, #turn-20/changes or
// #agent-1-turn-2/prompt. Agent 0 is the run itself, and the others are its sub-agents.

const VIEWS = ["timeline", "prompt", "changes"];
const agents = [data, ...(data.agents ?? [])];
const place = { agent: 0, turn: 0, view: "timeline" };
// The functions that bring each part of the page up to date. Each gets the `how` of a move.
const onMove = [];

function addressOf({ agent = 0, turn, view = "timeline" }) {
  return `#${agent ? `agent-${agent}-` : ""}turn-${turn}${view === "timeline" ? "" : `/${view}`}`;
}

function placeIn(address) {
  const found = /^#(?:agent-(\d+)-)?turn-(\d+)(?:\/(prompt|changes))?$/.exec(address);
  const agent = Number(found?.[1] ?? 0);
  return found && agents[agent] ? { agent, turn: Number(found[2]), view: found[3] ?? "timeline" } : null;
}

const turnName = ({ agent, turn }) => (agent ? `sub-agent ${agent}, turn ${turn}` : `turn ${turn}`);

function showPlace(wanted, how) {
  Object.assign(place, wanted);
  place.turn = Math.max(0, Math.min(place.turn, agents[place.agent].prompts.length - 1));
  onMove.forEach((update) => update(how));
}

// Moves to a place, and puts it in the address. In `how`:
//   jumps: bring the turn into view;
//   keepsFocus: leave the focus where it is, even in a jump;
//   isSmallStep: Back skips this move, so that it need not undo every press of an arrow;
//   call: the index of a call to open.
function go(wanted, how = {}) {
  const hasPlace = placeIn(location.hash) !== null;
  if (!hasPlace) history.replaceState({ scrollY }, "");
  showPlace(wanted, how);
  const address = addressOf(place);
  if (address === location.hash) return;
  if (how.isSmallStep && hasPlace) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
}

// A real link, so that it can be copied or opened in another tab.
function turnLink(className, target, how, ...children) {
  const link = make("a", className, ...children);
  link.href = addressOf(target);
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go({ agent: 0, ...target }, how);
  };
  return link;
}

// Shows the place that the address names, now and after each Back, Forward or edit of it.
function followAddress() {
  const follow = () => {
    const named = placeIn(location.hash);
    showPlace(named ?? { agent: 0, turn: 0, view: "timeline" }, { jumps: true, isOverview: !named });
    if (!named) scrollTo(0, history.state?.scrollY ?? 0);
  };
  history.scrollRestoration = "manual";
  addEventListener("popstate", follow);
  follow();
}
