"""The `why` and `trim` commands."""

import textwrap
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence

from shelfscope.analysis.advice.loose_skills import has_own_catalog
from shelfscope.analysis.answers.cuts import instructions_for
from shelfscope.analysis.answers.recent_use import RecentUse, recent_runs
from shelfscope.analysis.answers.trim import Planner, PlanRow
from shelfscope.analysis.answers.why import Explainer, Explanation
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.text import clip_middle, count, one_line, table
from shelfscope.cli import output
from shelfscope.cli.commands.context import host_builder, host_environment
from shelfscope.cli.opening import opened, prices_of
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import likeliest_host
from shelfscope.prompts.context import CATALOG, Evidence
from shelfscope.prompts.prices import dollars

_MOST_ROWS, _MOST_LINES, _LONGEST_NAME = 20, 12, 40


def why_command(args: Namespace) -> int:
    """The exit status is 1 if nothing has the name, or if a settings file does not parse."""
    host_env, snapshot = host_environment(args), opened(args, quiet=not args.connect)
    own = snapshot if has_own_catalog(snapshot, host_env) else None
    hosts = [HostBuilder.from_files(name, host_env, args.timeout) for name in registry.names()]
    if args.ask:
        hosts = list(map(_asked_if_possible, hosts))
    runs = recent_runs(host_env, registry.names(), snapshot.plan.run_files, args.everywhere)
    explainer = Explainer(hosts, own, runs)
    broken = dict.fromkeys(problem for host in hosts for problem in host.prediction.broken)
    for problem in broken:
        output.say_finding(problem)
    found = explainer.explain(args.subject)
    if args.json:
        rivals = [{"name": rival.name, "source": rival.file} for rival in found.rivals]
        rows = [treatment.to_json() for treatment in found.treatments]
        output.write_json(
            {"name": found.name, "hosts": rows, "rivals": rivals, "try": found.try_command}
        )
    else:
        asked = {host.name for host in hosts if host.capture}
        output.write("".join(f"{line}\n" for line in _why_lines(found, explainer, host_env, asked)))
    return int(bool(broken))


def _asked_if_possible(host: HostBuilder) -> HostBuilder:
    try:
        return host.asked()
    except AxError as error:
        output.say(f"Only predicted: cannot {error.action}: {error.subject}.")
        return host


def _why_lines(
    found: Explanation, explainer: Explainer, host_env: HostEnvironment, asked: set[str]
) -> Iterator[str]:
    # Hosts that treat it alike are named together.
    alike = defaultdict(list)
    for row in found.treatments:
        alike[row._replace(host=row.host if row.used is not None else "")].append(row.host)
    for row, hosts in alike.items():
        titles = ("The Catalog" if host == CATALOG else registry.title(host) for host in hosts)
        evidence = {
            "captured" if host in asked else "predicted" for host in hosts if host != CATALOG
        }
        how = f" ({', '.join(sorted(evidence))})" if evidence else ""
        yield one_line(f"{', '.join(titles)}{how}: {row.kind} {row.name} is {row.word}")
        lines = row.text.strip("\n").split("\n") if row.text else []
        if len(lines) > _MOST_LINES:
            lines[_MOST_LINES:] = [
                f"… {len(lines) - _MOST_LINES:,} more lines; --json has them all"
            ]
        used = (
            row.used is not None and f"{count(row.used, 'time')} in {explainer.scope_of_row(row)}"
        )
        facts: dict[str, Sequence[str | None]] = {
            "cause": [row.reason and f"{row.reason}."],
            "fix": [row.fix],
            "gets": lines,
            "file": [row.source and f"{host_env.shown(row.source)}:{row.line}".removesuffix(":1")],
            "used": [used or ""],
        }
        for label, values in facts.items():
            for n, value in enumerate(values if any(values) else ()):
                yield f"  {'' if n else label:<6}{value}"
        yield ""
    for n, rival in enumerate(found.rivals):
        about = textwrap.shorten(rival.disclosure, 70, placeholder="…")
        yield one_line(f"{'' if n else 'Rivals':<8}{rival.name}: {about}")
    if found.try_command:
        yield one_line(f"To prove a fix: {found.try_command}")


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
    builder, unused = planner.builder, [row.cut for row in rows if row.used == 0]
    together = planner.saving(unused).tokens if unused else 0
    cuts = [
        {
            "name": cut.name,
            "kind": cut.kind,
            "source": cut.source,
            "tokens": saving.tokens,
            "refilled": saving.refilled,
            "monthly_cost": _monthly(saving.tokens, rate),
            "used": used,
            "how": "\n".join(instructions_for([cut], builder.host_env)),
            "file": cut.switch and cut.switch.file,
            "settings": cut.switch and cut.switch.settings,
        }
        for cut, saving, used in rows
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
    whose = "Your files add" if is_predicted else f"{context.title} sends"
    yield f"{whose} about {context.tokens:,} tokens a turn ({context.provenance})."
    if not rows:
        yield f"No file of yours that reaches {context.title} can be switched off."
    # What only the host can measure may be the largest of all, so it is always listed.
    shown = [
        r for n, r in enumerate(rows) if lists_all or n < _MOST_ROWS or r.saving.tokens is None
    ]
    cells = [("CUT", "KIND", "USED", "TOKENS", "A MONTH" if rate else "")]
    for cut, saving, used in shown:
        amount = "?" if saving.tokens is None else f"{saving.tokens:,}{'+' * saving.is_partial}"
        money = dollars(_monthly(saving.tokens, rate)) if rate else ""
        times = "-" if used is None else str(used or "never")
        cells.append((clip_middle(cut.name, _LONGEST_NAME), cut.kind, times, amount, money))
    heading, *lines = table(cells).splitlines()
    yield from ("", heading) if rows else ()
    for line, (cut, saving, _) in zip(lines, shown, strict=True):
        yield line
        notes = [saving.text()] * bool(saving.refilled) + instructions_for([cut], host_env)
        yield textwrap.indent("\n".join(notes), "    ")
    if len(shown) < len(rows):
        yield f"… and {len(rows) - len(shown):,} smaller ones. --all lists them."
    yield ""
    if is_predicted:
        yield "--ask adds the host's own tools, and measures servers and hooks."
    if not use.runs and not use.in_all_folders:
        yield "No run was found, so nothing can be called unused."
        return
    yield f"Use is counted in {use.scope()}."
    if rate:
        yield f"Money is for {use.turns_a_month:,.0f} turns a month, at list prices."
    unused = [row.cut for row in rows if row.used == 0]
    saving = planner.saving(unused)
    money = (
        f", about {dollars(_monthly(saving.tokens, rate))} a month"
        if rate and saving.tokens
        else ""
    )
    if unused and lists_all:
        yield from instructions_for(unused, host_env)
    total = f"Turning off all {len(unused):,} unused ones together {saving.text()}{money}."
    yield total if unused else "Everything that can be counted was used."
