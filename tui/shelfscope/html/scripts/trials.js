// A trial of a recorded turn: the edit, and how often each thing was picked before and after it.

function rateNode(pick) {
  const percent = (share) => `${100 * share}%`;
  const interval = make("i", "interval");
  interval.style.left = percent(pick.low);
  interval.style.width = percent(pick.high - pick.low);
  const point = make("i", "point");
  point.style.left = percent(pick.share);
  return make(
    "div",
    pick.share ? "rate" : "rate muted",
    make("code", "", pick.name),
    make("span", "number", pick.text),
    make("span", "scale", interval, point),
    pick.misfit && make("span", "warning", pick.misfit),
  );
}

function samplesNode(label, request) {
  const answers = request.answers.map(([text, times]) => ({ text: `${times}× ${text || "(no answer)"}` }));
  return make(
    "div",
    "samples",
    make("h3", "", label, " ", make("span", "aside", `${count(request.samples, "sample")} of ${request.model}`)),
    request.picks.map(rateNode),
    request.undecided.map(([why, times]) => make("p", "warning", `${times} undecided: ${why}`)),
    make("div", "answers", linesNode(answers)),
  );
}

function comparisonNode(recorded, changed) {
  const after = samplesNode("After the change", changed);
  if (!recorded) {
    return [make("p", "muted", "This trial has no sample of the recorded request to compare with."), after];
  }
  const changes = changesBetween(promptAt(recorded, 0), promptAt(changed, 0));
  return [
    make("div", "edit", changeNodes(changes)),
    make("div", "before-after", samplesNode("Before, as recorded", recorded), after),
  ];
}

function trialCard(trial) {
  const recorded = trial.requests.find((request) => !request.isChanged);
  const changed = trial.requests.filter((request) => request.isChanged);
  let content;
  if (changed.length === 1) {
    content = comparisonNode(recorded, changed[0]);
  } else {
    // The search for a cause sends many changed requests, so each is one line until it is opened.
    const variants = changed.map((request, n) => {
      const picks = request.picks.filter((pick) => pick.share).map((pick) => `${pick.name} ${pick.text}`);
      const summary = make("summary", "row", make("span", "kind", `change ${n + 1}`), make("span", "line", picks.join(", ")));
      return folded("", summary, () => comparisonNode(recorded, request));
    });
    content = [recorded && samplesNode("As recorded", recorded), variants];
  }
  const title = trial.turn === null ? trial.title : turnLink("", { turn: trial.turn }, { jumps: true }, trial.title);
  const note = "A dot is the share of the samples, and the band around it is the 95% interval.";
  return card([title, " ", make("span", "aside", trial.when)], "wide trial", content, make("p", "note", note));
}
