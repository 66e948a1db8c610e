// A run's page: the overview, and under it the timeline beside the chosen turn's prompt.

const KEY_HINTS = "← → turn · ↑ ↓ row · v view · x only problems · n next hit or problem · z open all · f search · g verdict";

// On a narrow screen only one view shows at a time. The width is the one in page.css.
const isOnePane = () => matchMedia("(max-width: 900px)").matches;
const shownView = () => (place.view === "timeline" && !isOnePane() ? "prompt" : place.view);

function focusChosenTurn() {
  const heading = headingAt(place);
  const target = heading?.node.offsetParent ? rowOf(heading) : promptBox;
  target.focus({ preventScroll: true });
}

function stepTurn(direction, how = {}) {
  const keepsFocus = how.keepsFocus || document.activeElement === promptBox;
  go({ turn: place.turn + direction }, { jumps: true, isSmallStep: true, keepsFocus });
}

function nextView() {
  const views = isOnePane() ? VIEWS : VIEWS.slice(1);
  const view = views[(views.indexOf(shownView()) + 1) % views.length];
  go({ view }, { jumps: true, isSmallStep: true });
}

function viewTabs() {
  const tabs = VIEWS.map((view) => {
    const tab = button(view[0].toUpperCase() + view.slice(1), () => go({ view }, { jumps: true, keepsFocus: true }));
    tab.id = `${view}-tab`;
    return tab;
  });
  const update = () => tabs.forEach((tab, n) => tab.setAttribute("aria-pressed", VIEWS[n] === shownView()));
  onMove.push(update);
  addEventListener("resize", update);
  return make("div", "tabs", tabs);
}

function turnStepper() {
  const label = make("b", "");
  label.id = "turn-label";
  const previous = button("‹", () => stepTurn(-1, { keepsFocus: true }));
  const next = button("›", () => stepTurn(1, { keepsFocus: true }));
  previous.setAttribute("aria-label", "Previous turn");
  next.setAttribute("aria-label", "Next turn");
  onMove.push(() => (label.textContent = turnName(place)));
  return make("div", "stepper", previous, label, next);
}

function problemFilter() {
  const problems = allSteps.filter((step) => step.isProblem).length;
  const filter = button(problems ? `Only problems (${figure(problems)})` : "No step is a problem", () => {
    const isOn = filter.getAttribute("aria-pressed") !== "true";
    filter.setAttribute("aria-pressed", isOn);
    showOnlyProblems(isOn);
  });
  filter.id = "only-problems";
  filter.disabled = !problems;
  filter.setAttribute("aria-pressed", false);
  return filter;
}

function pane(className, heading, box, ...controls) {
  const head = make("div", "pane-head", heading, controls, button("Open or close all", () => foldAll(box)));
  return make("section", `pane ${className}`, head, box);
}

function promptPane() {
  const heading = make("h2", "");
  let drawn = "";
  promptBox.tabIndex = 0;
  onMove.push((how) => {
    const store = agents[place.agent];
    const isChanges = place.view === "changes";
    const wanted = `${isChanges ? "Changes" : "Prompt"} at ${turnName(place)}`;
    if (wanted !== drawn) {
      drawn = wanted;
      heading.textContent = isChanges && place.turn ? `${wanted}, since turn ${place.turn - 1}` : wanted;
      if (isChanges) {
        drawChanges(store, place.turn);
        promptBox.scrollTop = 0;
      } else {
        drawPrompt(store, place.turn);
      }
    }
    if (how.jumps && !how.keepsFocus && !how.isOverview && !timelineBox.offsetParent) focusChosenTurn();
  });
  return pane("prompt-pane", heading, promptBox);
}

// The conversation is searched in the timeline, so only the tools and system prompts are added.
function searchableRun() {
  const prompts = agents.flatMap((store, agent) =>
    searchableSections(
      store,
      (section) => section.group !== "messages",
      (section, turn) => `${turnName({ agent, turn })}, ${section.title}`,
      (turn) => go({ agent, turn, view: "prompt" }, { jumps: true, isSmallStep: true, keepsFocus: true }),
    ),
  );
  return searchableSteps().concat(prompts);
}

// Draws the page, and gives what each key does.
function drawRunPage() {
  const main = byId("main");
  const hasTurns = data.prompts.length > 0;
  main.className = "run";

  // A trial's own page leads with its result. On a run's page, the trials follow the verdict.
  const trials = data.trials.map(trialCard);
  const cards = data.trials[0]?.turn === null ? [trials, overviewCards()] : [overviewCards(), trials, chartCard()];
  byId("overview").append(...cards.flat().filter(Boolean));

  // This comes after the overview, whose height may change, and before the panes, which measure themselves.
  onMove.push((how) => {
    main.dataset.view = place.view;
    if (how.jumps && !how.isOverview) main.scrollIntoView();
  });
  drawTimeline();
  const timelinePane = pane("timeline-pane", make("h2", "", "Timeline"), timelineBox, problemFilter());
  main.append(make("div", "panes", timelinePane, hasTurns && promptPane()), make("p", "note key-hints", KEY_HINTS));
  startSearch(searchableRun);
  if (hasTurns) {
    byId("toolbar").append(turnStepper(), viewTabs());
    followAddress();
  } else {
    allSteps.forEach((step) => step.node && (rowOf(step).tabIndex = 0));
  }

  const next = (direction) => () => (search.pattern ? stepThroughHits(direction) : goToProblem(direction));
  const isInPrompt = () => promptBox.contains(document.activeElement) || !timelineBox.offsetParent;
  return {
    ...(hasTurns && { ArrowLeft: () => stepTurn(-1), ArrowRight: () => stepTurn(1), v: nextView }),
    x: () => byId("only-problems").click(),
    n: next(1),
    N: next(-1),
    z: () => foldAll(isInPrompt() ? promptBox : timelineBox),
    g: () => {
      scrollTo(0, 0);
      document.querySelector("a.verdict")?.focus();
    },
  };
}
