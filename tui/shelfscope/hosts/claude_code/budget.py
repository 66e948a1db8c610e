"""Claude Code's listing under its budget: names always stay, and whole descriptions go."""

import math
import re
import time
from collections.abc import Mapping, Sequence

from shelfscope.base.jsontext import dig
from shelfscope.hosts.claude_code import settings
from shelfscope.hosts.claude_code.settings import TITLE
from shelfscope.hosts.claude_code.skills import Candidate
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.over_budget import file_that_sets, longest_descriptions
from shelfscope.hosts.protocol import ListingSize
from shelfscope.sources.entries import Cause, Entry, Status
from shelfscope.sources.formats.settings_file import Config, merged

DEFAULT_MODEL = "claude-opus-5-6"
_CAP = 1536
_SHARE_SETTING = "skillListingBudgetFraction"
_LIMIT_VARIABLE = "SLASH_COMMAND_TOOL_CHAR_BUDGET"
# The width of each line of the host's own skills, which share the budget and are never cut.
_BUNDLED = {
    "dataviz": 1447,
    "update-config": 707,
    "keybindings-help": 248,
    "code-review": 1075,
    "simplify": 188,
    "fewer-permission-prompts": 191,
    "loop": 344,
    "claude-api": 1184,
    "workflow-authoring": 252,
    "run": 368,
    "plugin-authoring": 275,
}
# Two more of its own, which lose their descriptions before any of the user's.
_BUNDLED_LAST = {"init": 67, "security-review": 90}
# The host's own lines differ by about this much between models.
_MARGIN = 60
_SMALL_WINDOW = re.compile(r"claude-3|-4(-[0-6])?(-\d{8}|-v\d.*|@.*)?$")


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _number(value: object, default: float) -> float:
    try:
        number = float(str(value))
    except ValueError:
        return default
    return number if 0 < number < 10**12 else default


def _window_characters(host_env: HostEnvironment, model: str, env: Mapping[str, str]) -> int:
    """The size of the model's window, as the host reckons it."""
    is_older = bool(_SMALL_WINDOW.search(model.removesuffix("[1m]")))
    window = 1_000_000
    if env.get("CLAUDE_CODE_DISABLE_1M_CONTEXT") or (is_older and not model.endswith("[1m]")):
        window = 200_000
    if host_env.window:
        window, is_older = host_env.window, is_older or host_env.window < 1_000_000
    return window * (4 if is_older else 3)


def _limit(window: int, config: Config, env: Mapping[str, str]) -> int:
    share = _number(config.get(_SHARE_SETTING), 0.01)
    return int(_number(env.get(_LIMIT_VARIABLE), window * share))


def _how_to_fit(host_env: HostEnvironment, window: int, needed: int, longest: str) -> str:
    """The advice for a listing that is over its budget: the setting, its file and its value."""
    layers, enough = settings.layers(host_env), needed + _MARGIN
    share = math.ceil((enough + 1) / window * 1000) / 1000
    if _number(settings.variables(host_env).get(_LIMIT_VARIABLE), 0):
        # The variable beats the setting.
        file = file_that_sets([settings.state(host_env), *layers], "env", _LIMIT_VARIABLE)
        where = f"under `env` in {host_env.shown(file)}" if file else "in your environment"
        step = f"Set `{_LIMIT_VARIABLE}` to {enough} {where}"
    elif share <= 1:
        file = file_that_sets(layers, _SHARE_SETTING) or settings.local_file(host_env)
        step = f'Set `"{_SHARE_SETTING}": {share:g}` in {host_env.shown(file)}'
    else:
        step = "No budget is large enough, so turn skills off"
    return f"{step}. Or shorten the longest descriptions: {longest}."


def _use(record: object) -> float:
    """How much a skill has been used. A use counts half as much each week."""
    days = (time.time() - _number(dig(record, "lastUsedAt"), 0) / 1000) / 86400
    return _number(dig(record, "usageCount"), 0) * max(math.pow(0.5, max(days, 0) / 7), 0.1)


def _fitting(costs: Mapping[str, int], room: int) -> set[str]:
    kept = set()
    for source, cost in costs.items():
        if cost <= room:
            kept.add(source)
            room -= cost
    return kept


def _capped(entry: Entry, cap: int) -> Entry:
    if len(entry.shown or entry.disclosure) <= cap:
        return entry
    cause = Cause(
        f"{TITLE} cuts a description at {cap:,} characters",
        "Move the detail into the body.",
        "host-cuts",
    )
    return entry._replace(status=Status.CUT, cause=cause, shown=entry.disclosure[: cap - 1] + "…")


def apply_budget(
    host_env: HostEnvironment, candidates: Sequence[Candidate], model: str
) -> tuple[list[Entry], ListingSize]:
    """Each candidate with its row, and how the budget stands."""
    config, env = merged(settings.layers(host_env)), settings.variables(host_env)
    window = _window_characters(host_env, model, env)
    limit = _limit(window, config, env)
    cap = int(_number(config.get("skillListingMaxDescChars"), _CAP))
    taken = {c.entry.name for c in candidates if c.entry.status is not Status.LEFT_OUT}
    gone = taken | {name for name, how in config.table("skillOverrides").items() if how != "on"}
    if env.get("CLAUDE_CODE_DISABLE_BUNDLED_SKILLS"):
        gone |= {*_BUNDLED, *_BUNDLED_LAST} - {"plugin-authoring"}
    taken |= {*_BUNDLED, *_BUNDLED_LAST}
    last = {name: width for name, width in _BUNDLED_LAST.items() if name not in gone}
    fixed = sum(width + 1 for name, width in _BUNDLED.items() if name not in gone) - 1
    fixed += sum(len(f"- {name}\n") for name in last)

    entries, heads, costs = [], {}, {}
    for entry, alias in candidates:
        if entry.status is not Status.LEFT_OUT:
            heads[entry.file] = f"- {entry.name}"
            if alias and alias not in taken:
                taken.add(alias)
                heads[entry.file] += f" ({alias})"
            fixed += _width(heads[entry.file]) + 1
            if entry.status is not Status.NAME_ONLY:
                entry = _capped(entry, cap)
                costs[entry.file] = _width(f": {entry.shown or entry.disclosure}")
        entries.append(entry)
    needed = (
        fixed + sum(costs.values()) + sum(width - len(f"- {name}") for name, width in last.items())
    )

    used = settings.state(host_env).table("skillUsage")
    use = {entry.file: _use(used[entry.name]) for entry in entries if entry.name in used}
    costs = dict(sorted(costs.items(), key=lambda item: -use.get(item[0], 0)))
    fits, *nearly = (_fitting(costs, limit - fixed + slack) for slack in (0, -_MARGIN, _MARGIN))
    over = f"the listing needs {needed:,} characters and its budget is {limit:,}"
    described = ((e.name, e.shown or e.disclosure) for e in entries if e.file in costs)
    fix = _how_to_fit(host_env, window, needed, longest_descriptions(described))
    lost = Cause(f"{over}, so the least used lose their descriptions", fix, "over-budget")
    at_the_edge = Cause(f"{over}, and this one is at the edge", fix, "over-budget")
    unsure = {source for other in nearly for source in fits ^ other}
    for n, entry in enumerate(entries):
        source, status, cause = entry.file, entry.status, entry.cause
        if source not in heads:
            continue
        shown = entry.shown
        if source in fits:
            shown = shown or entry.disclosure
        elif source in costs:
            status, cause, shown = Status.NAME_ONLY, lost, None
        if source in unsure:
            status, cause = Status.AT_RISK, at_the_edge
        listed = f"{heads[source]}: {shown}\n" if shown else f"{heads[source]}\n"
        entries[n] = entry._replace(status=status, cause=cause, shown=shown, listed=listed)
    return entries, ListingSize(limit, needed)
