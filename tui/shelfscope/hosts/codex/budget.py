"""Codex's skill list and its budget. By default it has only names, with no descriptions."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from shelfscope.base.text import size
from shelfscope.hosts.codex import settings
from shelfscope.hosts.codex.settings import TITLE
from shelfscope.hosts.codex.skills import Located
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.over_budget import file_that_sets, longest_descriptions
from shelfscope.hosts.protocol import ListingSize
from shelfscope.sources.entries import Cause, Entry, Status
from shelfscope.sources.formats.settings_file import Config

DEFAULT_MODEL = "gpt-6.3-astra"
_MAX_DESCRIPTION = 1024
# The host takes a larger `skills.max_context_tokens` for this.
_LARGEST_SETTING = 10_000

_NAMES_ONLY_SINCE = "0.177"
_FREE_TABLE_BYTES = 142
_WINDOWS = {"gpt-6.2-sol": 500_000, "gpt-6.1-sol": 500_000, "gpt-6.1-terra": 500_000}
# The host's own skills, which are listed first, and the bytes of each one's whole line.
_BUNDLED = {"imagegen": 611, "openai-docs": 671, "skill-creator": 157, "skill-installer": 280}

_UNDESCRIBED = Cause(
    f"{TITLE} sends no descriptions by default",
    "Make the name say when to use it, or set `features.omit_skill_descriptions = false`.",
)
_CAPPED = Cause(
    f"{TITLE} cuts a description at {_MAX_DESCRIPTION:,} characters",
    "Move the detail into the body.",
    "host-cuts",
)


class _Line(NamedTuple):
    name: str
    text: str
    location: str

    def written(self, characters: int) -> str:
        about = f"{self.text[:characters]} " if characters else ""
        return f"- {self.name}: {about}(file: {self.location})\n"

    def cost(self, characters: int) -> int:
        return math.ceil(size(self.written(characters)) / 4)


def _limit(host_env: HostEnvironment, config: Config, model: str) -> int:
    tokens, window = config.get("skills", "max_context_tokens"), config.get("model_context_window")
    if isinstance(tokens, int):
        return min(tokens, _LARGEST_SETTING)
    if not isinstance(window, int):
        window = _WINDOWS.get(model, 272_000)
    return max((host_env.window or min(window, 872_000)) * 2 // 100, 1)


def _how_to_fit(host_env: HostEnvironment, needed: int, lines: Sequence[_Line]) -> str:
    """The advice for a listing that is over its budget: the setting, its file and its value."""
    if needed > _LARGEST_SETTING:
        step = f"`skills.max_context_tokens` cannot pass {_LARGEST_SETTING:,}, so turn skills off"
    else:
        file = file_that_sets(settings.layers(host_env), "skills", "max_context_tokens")
        where = host_env.shown(file or os.path.join(settings.home(host_env), "config.toml"))
        enough = min((needed // 100 + 2) * 100, _LARGEST_SETTING)
        step = f"Set `max_context_tokens = {enough}` under [skills] in {where}"
    longest = longest_descriptions((line.name, line.text) for line in lines if line.text)
    return f"{step}. Or shorten the longest descriptions: {longest}." if longest else f"{step}."


def _share_budget(lines: Sequence[_Line], left: int) -> list[int | None]:
    """How many characters of its description each skill gets; None if it gets no line at all."""
    costs = [line.cost(0) for line in lines]
    if sum(costs) > left:
        bare: list[int | None] = [None] * len(lines)
        for n, cost in enumerate(costs):
            if cost <= left:
                bare[n], left = 0, left - cost
        return bare
    left, shares = left - sum(costs), [0] * len(lines)
    unfinished = list(range(len(lines)))
    while unfinished:
        grown = []
        for n in unfinished:
            more = lines[n].cost(shares[n] + 1) - costs[n]
            if shares[n] < len(lines[n].text) and more <= left:
                shares[n], costs[n], left = shares[n] + 1, costs[n] + more, left - more
                grown.append(n)
        unfinished = grown
    return list(shares)


def _locations(host_env: HostEnvironment, skills: Sequence[Located]) -> tuple[dict[str, str], int]:
    """Each skill's path under its root's alias, and the tokens that the table of aliases costs.

    A plugin with one skill shares its marketplace's root. The host's own root is numbered among
    the others; here it is r0, which is as long.
    """
    sizes = Counter(root.path for _, root in skills)
    aliases = {os.path.join(settings.home(host_env), "skills", ".system"): 0}
    locations = {}
    for entry, root in skills:
        path = root.path
        if root.plugin and sizes[path] == 1:
            path = os.path.dirname(os.path.dirname(root.plugin.folder))
        alias = aliases.setdefault(path, len(aliases))
        locations[entry.file] = f"r{alias}{entry.file.removeprefix(path)}"
    table = sum(size(f"- `r{alias}` = `{path}`\n") for path, alias in aliases.items())
    return locations, max(math.ceil((table - _FREE_TABLE_BYTES) / 4), 0)


def apply_budget(
    host_env: HostEnvironment, skills: Sequence[Located], config: Config, model: str
) -> tuple[list[Entry], ListingSize]:
    """Each skill with its row, and how the budget stands."""
    is_described = config.get("features", "omit_skill_descriptions") is False
    loaded = [skill for skill in skills if skill.entry.status is not Status.LEFT_OUT]
    locations, table = _locations(host_env, loaded)
    loaded.sort(key=lambda skill: (skill.root.scope, skill.entry.name, skill.entry.file))
    lines = []
    if config.get("skills", "bundled", "enabled") is not False:
        for name, length in _BUNDLED.items():
            line = _Line(name, "", f"r0/{name}/SKILL.md")
            if is_described:
                line = line._replace(text="x" * (length - len(line.written(0).rstrip()) - 1))
            lines.append(line)
    own = len(lines)
    for entry, _ in loaded:
        text = (
            entry.disclosure
            if len(entry.disclosure) <= _MAX_DESCRIPTION
            else entry.disclosure[: _MAX_DESCRIPTION - 3] + "..."
        )
        lines.append(_Line(entry.name, text if is_described else "", locations[entry.file]))
    spent = ListingSize(
        _limit(host_env, config, model),
        table + sum(line.cost(len(line.text)) for line in lines),
        "tokens",
    )
    shares: Sequence[int | None] = [len(line.text) for line in lines]
    if spent.limit is not None and spent.needed > spent.limit:
        shares = _share_budget(lines, spent.limit - table)
    rows = zip(loaded, lines[own:], shares[own:], strict=True)
    reason = f"the listing needs {spent.needed:,} tokens and its budget is {spent.limit:,}"
    over = Cause(reason, _how_to_fit(host_env, spent.needed, lines[own:]), "over-budget")
    entries = [_listed(skill.entry, line, share, over) for skill, line, share in rows]
    if host_env.is_older_than(_NAMES_ONLY_SINCE) and not is_described:
        reason = (
            f"your {TITLE} seems to be {host_env.release}: up to 0.172 it sends descriptions "
            f"whole, and from {_NAMES_ONLY_SINCE} only names"
        )
        at_risk = Cause(reason, "Add --ask to see what this release sends.")
        entries = [e._replace(status=Status.AT_RISK, cause=at_risk) for e in entries]
    return entries + [s.entry for s in skills if s.entry.status is Status.LEFT_OUT], spent


def _listed(entry: Entry, line: _Line, share: int | None, over_budget: Cause) -> Entry:
    if share is None:
        return entry.left_out(over_budget)
    status, cause = entry.status, entry.cause
    if not line.text:
        status, cause = Status.NAME_ONLY, _UNDESCRIBED
    elif share < len(line.text):
        status, cause = Status.CUT if share else Status.NAME_ONLY, over_budget
    elif line.text != entry.disclosure:
        status, cause = Status.CUT, _CAPPED
    return entry._replace(
        status=status, cause=cause, shown=line.text[:share] or None, listed=line.written(share)
    )
