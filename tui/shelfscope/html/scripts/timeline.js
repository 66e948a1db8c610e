// A run's timeline. Tab visits only the rows of the chosen turn, and ↑ and ↓ visit them all.

const timelineBox = make("div", "box");
timelineBox.id = "timeline";
// Every step in order, also those of sub-agents. Each gains its `parent` here, and its `node` when drawn.
const allSteps = [];
const stepsByTurn = new Map();
const stepsAt = ({ agent, turn }) => stepsByTurn.get(`${agent}/${turn}`) ?? [];
const headingAt = (target) => stepsAt(target).find((step) => step.kind === "turn");
const rowOf = (step) => step.node.firstChild;
const isAtPlace = (step) => step.agent === place.agent && step.turn === place.turn;

function indexSteps(steps, parent) {
  for (const step of steps) {
    step.parent = parent;
    allSteps.push(step);
    const key = `${step.agent}/${step.turn}`;
    if (!stepsByTurn.has(key)) stepsByTurn.set(key, []);
    stepsByTurn.get(key).push(step);
    indexSteps(step.steps ?? [], step);
  }
}

// The filter keeps each problem, the heading of its turn, and the calls that it is inside.
function keepWithProblem(step) {
  for (let own = step; own; own = own.parent) {
    own.leadsToProblem = true;
    const heading = headingAt(own);
    if (heading) heading.leadsToProblem = true;
  }
}

function stepNode(step) {
  const isTried = step.kind === "turn" && !step.agent && data.trials.some((trial) => trial.turn === step.turn);
  const flags = [step.flag, isTried && "tried again", step.steps && step.turn !== undefined && "sub-agent"];
  const cells = [
    make("span", "kind", step.kind === "turn" ? `turn ${step.turn}` : step.kind),
    make("span", "line", step.line),
    make("span", "flag", flags.filter(Boolean).join(", ")),
    make("span", "facts", step.facts),
  ];
  const className = `step ${step.kind.replace(" ", "-")} ${step.leadsToProblem ? "kept" : ""}`;
  if (step.kind === "turn") {
    const link = turnLink("row", { agent: step.agent, turn: step.turn }, {}, cells);
    step.node = make("div", className, link, step.warning && make("p", "warning", step.warning));
  } else {
    const summary = make("summary", "row", cells);
    summary.onclick = () => chooseTurnOf(step);
    step.node = folded(className, summary, () => [
      step.blocks.map((block) => [block.title && make("h3", "", block.title), blockNode(block)]),
      (step.steps ?? []).map(stepNode),
    ]);
  }
  rowOf(step).step = step;
  // A row that belongs to no turn could not be reached by choosing one.
  rowOf(step).tabIndex = step.turn === undefined || isAtPlace(step) ? 0 : -1;
  return step.node;
}

function chooseTurnOf(step) {
  if (step.turn === undefined || isAtPlace(step) || !data.prompts.length) return;
  go({ agent: step.agent, turn: step.turn }, { isSmallStep: true });
}

// Opens the calls that a step is inside, so that it has a node.
function openAround(step) {
  if (!step.parent) return;
  openAround(step.parent);
  step.parent.node.setOpen(true);
  step.parent.node.classList.add("visited");
}

let chosenSteps = [];

function showChosenTurn(how) {
  for (const step of chosenSteps) {
    step.node.classList.remove("chosen");
    rowOf(step).tabIndex = -1;
  }
  chosenSteps = stepsAt(place);
  for (const step of chosenSteps) {
    openAround(step);
    step.node.classList.add("chosen");
    rowOf(step).tabIndex = 0;
  }
  if (!how.jumps || !chosenSteps.length) return;
  const call = chosenSteps.find((step) => step.call !== undefined && step.call === how.call);
  call?.node.setOpen(true);
  const target = call ?? headingAt(place) ?? chosenSteps[0];
  const first = chosenSteps.find((step) => step.node.offsetParent) ?? target;
  // What led up to the turn stays in view, unless it would push the turn itself too far down.
  const isFar = target.node.getBoundingClientRect().top - first.node.getBoundingClientRect().top > timelineBox.clientHeight / 2;
  scrollInside(timelineBox, isFar ? target.node : first.node);
  if (!how.keepsFocus && !how.isOverview) rowOf(target).focus({ preventScroll: true });
}

// Goes to a step, opens it, and gives its node.
function revealStep(step, how = {}) {
  const turn = step.turn === undefined ? {} : { agent: step.agent, turn: step.turn };
  const view = isOnePane() ? "timeline" : place.view;
  if (data.prompts.length) go({ ...turn, view }, { jumps: true, isSmallStep: true, keepsFocus: true });
  openAround(step);
  step.node.classList.add("visited");
  step.node.setOpen?.(true);
  scrollInside(timelineBox, step.node, timelineBox.clientHeight / 4);
  if (!how.keepsFocus) rowOf(step).focus({ preventScroll: true });
  return step.node;
}

// The next problem after the row that has the focus, or with -1 the one before it.
function goToProblem(direction) {
  const focused = document.activeElement.step;
  const from = focused ? allSteps.indexOf(focused) : allSteps.indexOf(chosenSteps[0]) - (direction > 0 ? 1 : 0);
  const rotated = [...allSteps.slice(from + 1), ...allSteps.slice(0, from + 1)];
  if (direction < 0) rotated.reverse().push(rotated.shift());
  const problem = rotated.find((step) => step.isProblem);
  if (problem) revealStep(problem);
}

function showOnlyProblems(isOn) {
  timelineBox.classList.toggle("only-problems", isOn);
  timelineBox.querySelectorAll(".visited").forEach((node) => node.classList.remove("visited"));
  if (isOn) allSteps.filter((step) => step.isProblem).forEach(openAround);
  showChosenTurn({ jumps: true, keepsFocus: true });
}

function moveBetweenRows(event) {
  const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (!direction || !event.target.step) return;
  event.preventDefault();
  for (let n = allSteps.indexOf(event.target.step) + direction; allSteps[n]; n += direction) {
    if (allSteps[n].node?.checkVisibility()) {
      chooseTurnOf(allSteps[n]);
      rowOf(allSteps[n]).focus();
      return;
    }
  }
}

function drawTimeline() {
  indexSteps(data.steps, null);
  allSteps.filter((step) => step.isProblem).forEach(keepWithProblem);
  timelineBox.append(make("div", "steps", data.steps.map(stepNode)));
  timelineBox.onkeydown = moveBetweenRows;
  onMove.push(showChosenTurn);
}

// What a search looks through. A step's outcome is part of it, so "failed" finds every failed call.
function searchableSteps() {
  return allSteps.map((step) => ({
    label: step.turn === undefined || !data.prompts.length ? "" : turnName(step),
    texts: [`${step.kind} ${step.line}`, step.flag, step.warning, ...(step.blocks ?? []).map((block) => block.text)],
    reveal: () => revealStep(step, { keepsFocus: true }),
  }));
}
