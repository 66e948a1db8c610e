"""Each skill under the listing budgets of Claude Code and Codex. docs/hosts.md gives the rules."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from shelfscope.analysis.standings import hint_loss
from shelfscope.core.index import Standing
from shelfscope.core.text import clip, one_line, size, table
from shelfscope.sources.skills import SkillDoc
from shelfscope.sources.snapshot import Entry, Snapshot

FACTS_DATE = "2026-12-25"
_DEFAULT_BUDGET = 8000
_CHARACTERS_PER_TOKEN = 4
_CLAUDE_CAP = 1536
_CODEX_CAP = 1024
_MALFORMED = ("lenient-yaml", "text-above-front-matter", "repeated-key")


class Fate(NamedTuple):
    """`lost` is the text that the model does not get."""

    status: Literal["whole", "cut", "name only", "left out", "at risk"]
    lost: str = ""
    note: str = ""


class Host(NamedTuple):
    """`needed` is what every skill in full would take; `fates` go with `Hosts.skills`."""

    key: str
    title: str
    budget: int
    needed: int
    unit: str
    fates: list[Fate]
    facts: str | None = FACTS_DATE

    def summary(self) -> str:
        over = f", {self.needed - self.budget:,} over" if self.needed > self.budget else ""
        dated = f" (rules as of {self.facts})" if self.facts else ""
        return f"{self.title}: {self.needed:,} of {self.budget:,} {self.unit}{over}{dated}"


class Hosts(NamedTuple):
    skills: list[Entry]
    hosts: tuple[Host, ...]


def under_hosts(snapshot: Snapshot, window: int | None) -> Hosts:
    """`window` is the context window in tokens, if it is known. Other hosts have no reading room,
    so the skills outside ours count against their budgets too."""
    skills = sorted(
        (
            e
            for e in snapshot.entries
            if e.kind == "skill" and (e.admitted or e.standing == "unadmitted")
        ),
        key=lambda entry: entry.name,
    )
    docs = [entry.doc for entry in skills if isinstance(entry.doc, SkillDoc)]
    others = _claude_code(docs, window), _codex(docs, window)
    for n, doc in enumerate(docs):
        if any(finding.code in _MALFORMED for finding in doc.findings):
            for host in others:
                if host.fates[n].status != "left out":
                    note = "its front matter is malformed, so the whole skill may be dropped"
                    host.fates[n] = host.fates[n]._replace(status="at risk", note=note)
    return Hosts(skills, (_ours(snapshot, skills), *others))


def _kept(text: str, characters: int, note: str = "") -> Fate:
    if characters >= len(text):
        return Fate("whole")
    return Fate("cut" if characters else "name only", text[characters:], note)


def _ours(snapshot: Snapshot, skills: list[Entry]) -> Host:
    def fate(entry: Entry) -> Fate:
        if entry.standing is Standing.HINTED:
            lost = hint_loss(snapshot, entry)[1]
            return Fate("cut", lost) if lost else Fate("whole")
        if entry.standing is Standing.BARE:
            return Fate("name only", entry.disclosure)
        return Fate("left out", entry.disclosure, entry.why or "describe still finds it")

    catalog = snapshot.view
    used, fates = size(catalog.index.text), [fate(entry) for entry in skills]
    return Host("shelfscope", "Our index", catalog.settings.ceiling, used, "bytes", fates, None)


def _claude_code(docs: list[SkillDoc], window: int | None) -> Host:
    budget = window * _CHARACTERS_PER_TOKEN // 100 if window else _DEFAULT_BUDGET
    texts = [f"{doc.description or doc.disclosure} {doc.when_to_use}".strip() for doc in docs]
    listed = [(doc, text) for doc, text in zip(docs, texts, strict=True) if doc.for_model]
    names = sum(len(f"- {doc.name}\n") for doc, _ in listed)
    needed = names + sum(len(f": {text[:_CLAUDE_CAP]}") for _, text in listed)

    def fate(doc: SkillDoc, text: str) -> Fate:
        if not doc.for_model:
            return Fate("left out", text, "disable-model-invocation is true")
        if needed <= budget:
            return _kept(text, _CLAUDE_CAP, f"cut at {_CLAUDE_CAP:,} characters")
        if names + len(f": {text[:_CLAUDE_CAP]}") > budget:
            return Fate("name only", text, "beside all the names, its description cannot fit")
        note = f"{needed - budget:,} characters must go, from the least used skills"
        return Fate("at risk", text[_CLAUDE_CAP:], note)

    fates = [fate(doc, text) for doc, text in zip(docs, texts, strict=True)]
    return Host("claude-code", "Claude Code", budget, needed, "characters", fates)


def _codex(docs: list[SkillDoc], window: int | None) -> Host:
    budget = max(window * 2 // 100, 1) if window else _DEFAULT_BUDGET
    listed = [doc for doc in docs if doc.description]
    capped = [
        text if len(text := doc.description) <= _CODEX_CAP else text[: _CODEX_CAP - 3] + "..."
        for doc in listed
    ]

    def cost(n: int, characters: int) -> int:
        about = capped[n][:characters]
        line = f"- {listed[n].name}: {about}{' ' if about else ''}(file: {listed[n].file})\n"
        return -(-size(line) // _CHARACTERS_PER_TOKEN) if window else len(line)

    lengths = [len(text) for text in capped]
    needed = sum(cost(n, length) for n, length in enumerate(lengths))
    shares = lengths if needed <= budget else _deal(lengths, cost, budget)
    given = {doc.file: share for doc, share in zip(listed, shares, strict=True)}

    def fate(doc: SkillDoc) -> Fate:
        if not doc.description:
            return Fate("left out", "", "it has no description in front matter")
        if (share := given[doc.file]) is None:
            return Fate("left out", doc.description, "the names alone do not fit")
        if len(doc.description) > _CODEX_CAP:
            share = min(share, _CODEX_CAP - 3)
        return _kept(
            doc.description,
            share,
            f"keeps at least {share:,} of {len(doc.description):,} characters",
        )

    unit = "tokens" if window else "characters"
    return Host("codex", "Codex", budget, needed, unit, [fate(doc) for doc in docs])


def _deal(lengths: list[int], cost: Callable[[int, int], int], budget: int) -> list[int | None]:
    """How many characters of its description each skill gets; None if it gets no line at all."""
    costs = [cost(n, 0) for n in range(len(lengths))]
    if sum(costs) > budget:
        lines: list[int | None] = []
        for least in costs:
            lines.append(0 if least <= budget else None)
            budget -= least if least <= budget else 0
        return lines
    left, shares = budget - sum(costs), [0] * len(lengths)
    hungry = list(range(len(lengths)))
    while hungry:
        fed = []
        for n in hungry:
            if shares[n] < lengths[n] and (more := cost(n, shares[n] + 1) - costs[n]) <= left:
                shares[n], costs[n], left = shares[n] + 1, costs[n] + more, left - more
                fed.append(n)
        hungry = fed
    return list(shares)


def as_text(found: Hosts) -> str:
    skills, hosts = found
    lines = [("SKILL", *(host.title.upper() for host in hosts))]
    lines += [
        (skill.name, *(host.fates[n].status for host in hosts)) for n, skill in enumerate(skills)
    ]
    cuts = "".join(
        one_line(f"{host.title} cuts from {skill.name}: {clip(host.fates[n].lost.strip(), 100)}")
        + "\n"
        for host in hosts
        for n, skill in enumerate(skills)
        if host.fates[n].status == "cut"
    )
    summary = "".join(host.summary() + "\n" for host in hosts)
    return "\n".join(filter(None, [summary, table(lines), cuts]))
