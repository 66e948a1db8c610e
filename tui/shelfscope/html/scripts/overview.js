// The cards above a run's timeline: the verdict, the findings and where the money went.

// A line of the verdict, a message or a finding. It is a link if it is about a turn.
function verdictRow({ cost, severity, text, advice, turn, call }) {
  const hasTurn = turn !== undefined && data.prompts.length > 0;
  const target = { turn: Math.max(0, Math.min(turn, data.prompts.length - 1)), view: "timeline" };
  const content = [
    make("b", severity ?? "", cost ?? severity),
    make("span", "", text, advice && make("span", "advice", advice)),
    hasTurn && make("span", "to-turn", `turn ${target.turn} ›`),
  ];
  return hasTurn ? turnLink("verdict", target, { jumps: true, call }, content) : make("div", "verdict", content);
}

function spendNodes() {
  const coloured = (share) => {
    const node = make("i", "");
    node.style.background = `var(--${share.kind})`;
    return node;
  };
  const segments = data.spend.map((share) => {
    const node = coloured(share);
    node.style.flexGrow = (1000 * share.amount) / data.spend[0].amount;
    node.title = `${share.name}: ${share.cost}`;
    return node;
  });
  const legend = data.spend.map((share) => [
    make("span", "legend", coloured(share), share.name),
    make("span", "number", share.cost),
    make("span", "number muted", share.percent),
  ]);
  return [make("div", "spend-bar", segments), make("div", "spend-legend", legend)];
}

function costCard() {
  const ownFiles = [make("h2", "", "Your files, in tokens at every turn"), tokenBars(data.ownFiles)];
  return card(
    data.spend.length ? "Where the money went" : "Tokens",
    "narrow",
    data.spend.length > 0 && spendNodes(),
    make("p", "note", data.costNote),
    data.ownFiles.length > 0 && ownFiles,
  );
}

// A long list of findings must not push the timeline far down the page.
const MOST_FINDINGS_OPEN = 4;

function findingsCard() {
  const rows = data.findings.map(verdictRow);
  const rest = rows.splice(MOST_FINDINGS_OPEN);
  const more = rest.length > 0 && folded("", make("summary", "row", count(rest.length, "more finding")), () => rest);
  return card("Findings", "wide findings", rows, more);
}

function overviewCards() {
  const verdict = [
    data.verdict.map(verdictRow),
    data.messages && [make("h2", "", data.messages.title), ...data.messages.rows.map(verdictRow)],
  ];
  return [
    (data.verdict.length > 0 || data.messages) && card("Verdict", "", ...verdict),
    (data.costNote || data.ownFiles.length > 0) && costCard(),
    data.findings.length > 0 && findingsCard(),
  ];
}
