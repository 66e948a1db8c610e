"""The `trim` command: what can be cut from a host's prompt, and how."""

import textwrap
from argparse import Namespace
from collections.abc import Iterator, Sequence

from shelfscope.analysis.answers.cuts import Cut, instructions_for
from shelfscope.analysis.answers.recent_use import ENOUGH_RUNS, RecentUse, recent_runs
from shelfscope.analysis.answers.trim import Planner, PlanRow
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.text import clip_middle, count, one_line, table
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_builder, host_environment
from shelfscope.cli.opening import prices_of
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import likeliest_host
from shelfscope.prompts.context import Evidence
from shelfscope.prompts.prices import dollars
from shelfscope.sources.entries import PartKind, Status

_MOST_ROWS, _LONGEST_NAME = 20, 40


def trim_command(args: Namespace) -> int:
    """Print the plan. It changes no file."""
    host_env = host_environment(args)
    name = args.host or likeliest_host(host_env)
    if name is None:
        recovery = f"Give --host NAME: {', '.join(registry.names())}."
        raise AxError(E_CONFIG, "plan the cuts", "no host is set up here", recovery)
    builder = host_builder(name, host_env, args)
    for problem in builder.prediction.broken:
        output.say_finding(problem)
    use = RecentUse.of_host(builder, recent_runs(host_env, [name], (), args.everywhere))
    planner, rate = Planner(builder), use.monthly_rate(prices_of(args), args.model)
    rows = planner.rows(use)
    if args.json:
        output.write_json(_plan_json(planner, rows, use, rate))
    else:
        lines = _plan_lines(planner, rows, use, rate, args.all)
        output.write("".join(f"{line}\n" for line in lines))
    return int(bool(builder.prediction.broken))


def _monthly(amount: int | None, rate: float | None) -> float | None:
    return None if amount is None or rate is None else amount * rate


def _plan_json(
    planner: Planner, rows: Sequence[PlanRow], use: RecentUse, rate: float | None
) -> dict[str, object]:
    builder, unused = planner.builder, [row.cut for row in rows if row.is_unused]
    together = planner.saving(unused).tokens if unused else 0
    cuts = [
        {
            "name": cut.name,
            "kind": cut.kind,
            "source": cut.source,
            "tokens": saving.tokens,
            "refilled": saving.refilled,
            "files_lost": saving.files_lost,
            "files_gained": saving.files_gained,
            "monthly_cost": _monthly(saving.tokens, rate),
            "used": used,
            "too_early": is_too_early,
            "how": "\n".join(instructions_for([cut], builder.host_env)),
            "file": cut.switch and cut.switch.file,
            "settings": cut.switch and cut.switch.settings,
        }
        for cut, saving, used, is_too_early in rows
    ]
    return {
        "host": builder.name,
        "evidence": builder.context.evidence,
        "tokens": builder.context.tokens,
        "runs": len(use.runs),
        "runs_in_all_folders": len((use.in_all_folders or use).runs),
        "cuts": cuts,
        "unused": {
            "names": [cut.name for cut in unused],
            "tokens": together,
            "monthly_cost": _monthly(together, rate),
            "how": instructions_for(unused, builder.host_env),
        },
    }


def _plan_lines(
    planner: Planner, rows: Sequence[PlanRow], use: RecentUse, rate: float | None, lists_all: bool
) -> Iterator[str]:
    context, host_env = planner.builder.context, planner.builder.host_env
    is_predicted = context.evidence is Evidence.PREDICTED
    amount = f"about {context.tokens:,} tokens a turn"
    if is_predicted:
        yield f"Your files add {amount} in {context.title} ({context.provenance})."
    else:
        yield f"{context.title} sends {amount} ({context.provenance})."
    if not rows:
        yield f"No file of yours that reaches {context.title} can be switched off."
    else:
        yield from ("", *_table_lines(rows, rate, lists_all, host_env))
    yield ""
    for entry in [entry for entry in context.entries if entry.cause.code == "over-budget"][:1]:
        yield one_line(f"Not every skill's description fits. {entry.cause.fix}")
    for entry in context.entries:
        if entry.kind is PartKind.INSTRUCTIONS and entry.status is Status.CUT:
            yield one_line(
                f"{context.title} cuts {entry.name} off at line {entry.cause.line:,}. Until all of "
                f"it fits, deleting a section only makes room for more of it. {entry.cause.fix}"
            )
    if is_predicted:
        yield "--ask adds the host's own tools, and measures servers and hooks."
    yield from _evidence_lines(rows, use, rate)
    if unused := [row.cut for row in rows if row.is_unused]:
        saving = planner.saving(unused)
        total = f"Turning off all {len(unused):,} unused ones together {saving.text()}"
        if rate and saving.tokens:
            total += f", about {dollars(_monthly(saving.tokens, rate))} a month"
        yield from ("", f"{total}.", *_indented(instructions_for(unused, host_env)))
    if examples := _one_of_each_setting([row.cut for row in rows if not row.is_unused]):
        yield from ("", "To turn off a row that you choose, put its name in a setting like these:")
        for cut in examples:
            yield from _indented(instructions_for([cut], host_env))


def _indented(lines: Sequence[str]) -> list[str]:
    return [textwrap.indent(line, "    ") for line in lines]


def _table_lines(
    rows: Sequence[PlanRow], rate: float | None, lists_all: bool, host_env: HostEnvironment
) -> Iterator[str]:
    """The table. A step that is no setting stands under its row, and settings come later."""
    # What only the host can measure may be the largest of all, so it is always listed.
    shown = [
        r for n, r in enumerate(rows) if lists_all or n < _MOST_ROWS or r.saving.tokens is None
    ]
    cells = [("CUT", "KIND", "USED", "TOKENS", "A MONTH" if rate else "")]
    for cut, saving, used, is_too_early in shown:
        amount = "unknown" if saving.tokens is None else f"{saving.tokens:,}"
        if saving.is_partial and saving.tokens is not None:
            amount = f"at least {amount}"
        money = dollars(_monthly(saving.tokens, rate)) if rate else ""
        times = "-" if used is None else str(used or "never")
        name = clip_middle(cut.name, _LONGEST_NAME)
        cells.append((name, cut.kind, "too early" if is_too_early else times, amount, money))
    heading, *lines = table(cells).splitlines()
    yield heading
    for line, row in zip(lines, shown, strict=True):
        yield line
        if row.saving.has_side_effects:
            yield f"    {one_line(row.saving.text())}"
        if not (row.is_unused or _is_a_setting(row.cut)):
            yield from _indented(instructions_for([row.cut], host_env))
    if len(shown) < len(rows):
        yield f"… and {len(rows) - len(shown):,} smaller ones. --all lists them."


def _evidence_lines(rows: Sequence[PlanRow], use: RecentUse, rate: float | None) -> Iterator[str]:
    """Says which runs the figures rest on, and what they are too few for."""
    if not use.runs and not use.in_all_folders:
        yield "No run was found, so nothing can be called unused."
        return
    yield f"Use is counted in {use.scope()}."
    if rate:
        yield f"Money is for {use.turns_a_month:,.0f} turns a month, at list prices."
    if too_early := sum(row.is_too_early for row in rows):
        yield (
            f"There is too little evidence for {count(too_early, 'row')}. A row is unused only "
            f"after {ENOUGH_RUNS} runs, over an hour or more, since its file last changed."
        )
    elif any(row.used for row in rows) and not any(row.is_unused for row in rows):
        yield "Everything that can be counted was used."


def _is_a_setting(cut: Cut) -> bool:
    return cut.switch is not None and not cut.switch.command


def _one_of_each_setting(cuts: Sequence[Cut]) -> list[Cut]:
    """The first cut of each kind, for each file of settings."""
    first: dict[tuple[str, str], Cut] = {}
    for cut in cuts:
        if cut.switch and _is_a_setting(cut):
            first.setdefault((cut.kind, cut.switch.file), cut)
    return list(first.values())
