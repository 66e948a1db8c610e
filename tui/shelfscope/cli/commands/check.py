"""The `check` command."""

import os
from argparse import Namespace
from collections.abc import Iterator, Sequence

from shelfscope.analysis.checks.probe_findings import superseded
from shelfscope.base.errors import AxError
from shelfscope.base.findings import Finding, Severity, in_order, tally
from shelfscope.base.text import count, one_line
from shelfscope.cli import output
from shelfscope.cli.opening import offline, opened
from shelfscope.gate import formats
from shelfscope.gate.baseline import not_in_baseline, records_sizes, write_baseline
from shelfscope.gate.dropped_skills import with_dropped_skills
from shelfscope.gate.scope import Scope
from shelfscope.gate.selection import apply_settings, findings_in_scope
from shelfscope.hosts.environment import project_of
from shelfscope.sources.config import check_settings_above
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.formats.toml_text import ConfigError
from shelfscope.sources.plan import CheckSettings, Plan, is_within
from shelfscope.sources.skills.reader import SKILL_FILE
from shelfscope.sources.snapshot import BUILT_IN, Snapshot
from shelfscope.sources.workspace import existing


def check_command(args: Namespace) -> int:
    """Print the findings. The exit status is 1 on an error, or with --strict on a warning."""
    cache = FileCache()
    try:
        if args.fix:
            _fix(args, offline(args, args.paths))
        if args.diff:
            return 0
        whole = opened(args, quiet=True, cache=cache)
        settings = _settings(args, whole.plan)
    except ConfigError as error:
        if args.json or args.format != "text":
            _write(args, [error.finding])
        raise
    root = whole.plan.root
    scope = _scope(args, root, settings, cache)
    snapshot = scope.narrowed(whole)
    found = _with_hosts(args, snapshot, findings_in_scope(whole, snapshot, args.provider), cache)
    named_runs = [file for file in whole.plan.run_files if file in existing(args.paths)]
    turns = 0
    if named_runs:
        from shelfscope.analysis.checks.runs import run_findings

        of_runs, turns = run_findings(named_runs)
        # The tools of a saved request have also been checked as a manifest.
        known = {(each.code, each.file, each.subject or each.pointer) for each in found}
        found += [
            each
            for each in of_runs
            if known.isdisjoint((each.code, each.file, key) for key in (each.subject, each.pointer))
        ]
    has_tried_all = True
    if args.try_probes:
        from shelfscope.cli.commands.trials import tried_probes

        tried, has_tried_all = tried_probes(args, snapshot)
        found = superseded(found, tried)
    findings: Sequence[Finding] = in_order(apply_settings(found, scope, settings))
    if args.write_baseline:
        write_baseline(args.write_baseline, findings, root)
        output.say(f"Wrote {count(len(findings), 'finding')} to {args.write_baseline}.")
        return 0
    before = len(findings)
    if args.baseline:
        if any(finding.size for finding in findings) and not records_sizes(args.baseline):
            output.say(
                "Not checked: whether a finding has grown, as a version 1 baseline has no sizes. "
                "Write it again with --write-baseline."
            )
        findings = not_in_baseline(args.baseline, findings, root)
    _write(args, findings)
    if not args.json and args.format in ("text", "github"):
        summary = f"{_checked(snapshot, turns)}: {tally(findings)}"
        if args.baseline:
            summary += f"; {before - len(findings):,} in the baseline"
        if len(findings) > formats.FOLD_THRESHOLD and not args.all:
            summary += " (--all lists them all)"
        output.say(summary)
    for note in _not_checked(args, whole, snapshot, turns):
        output.say(note)
    failing = (Severity.ERROR, Severity.WARNING) if args.strict else (Severity.ERROR,)
    return int(not has_tried_all or any(finding.severity in failing for finding in findings))


def _checked(snapshot: Snapshot, turns: int) -> str:
    entries = count(len(snapshot.entries), "entry", "entries")
    return f"{entries} and {count(turns, 'turn')}" if turns else entries


def _not_checked(args: Namespace, whole: Snapshot, snapshot: Snapshot, turns: int) -> Iterator[str]:
    """What the PATHs hold that this check did not read."""
    plan = whole.plan
    if not (turns or args.host or any(entry.file != BUILT_IN for entry in whole.entries)):
        yield "No skill or tool was found here; only the Catalog's built-in tools were checked."
    if skipped := len(whole.entries) - len(snapshot.entries):
        yield f"Not checked: {count(skipped, 'entry', 'entries')} excluded, or ignored by git."
    if unstarted := len(plan.servers) - len(plan.servers_to_start(args.connect)):
        yield f"Not checked: the tools of {count(unstarted, 'server')}. Add --connect."
    if not args.try_probes and (never := sum(bool(probe.never) for probe in plan.probes)):
        yield f"Not checked: `never` in {count(never, 'probe')}, which needs a model. Add --try."
    if not args.try_probes and (says := sum(bool(probe.says) for probe in plan.probes)):
        yield f"Not checked: `says` in {count(says, 'probe')}, which needs a model. Add --try."
    if not args.try_probes and (of_turns := len(plan.turn_probes)):
        yield f"Not checked: {count(of_turns, 'probe')} with a `turn`. Add --try."
    probed = {probe.turn.file for probe in plan.turn_probes if probe.turn}
    if others := set(plan.run_files) - set(existing(args.paths)) - probed:
        yield f"Not checked: {count(len(others), 'file')} that may hold runs. Name one to check it."


def _settings(args: Namespace, plan: Plan) -> CheckSettings:
    """A repository's `[check]` table also applies when only a subfolder is checked."""
    settings = plan.check if plan.check.folder else check_settings_above(plan.root, output.say)
    return settings._replace(ignore=(*settings.ignore, *args.ignore))


def _scope(args: Namespace, root: str, settings: CheckSettings, cache: FileCache) -> Scope:
    """An --exclude pattern may be relative to the current folder or to the workspace."""
    given = [pattern.removeprefix("./") for pattern in args.exclude]
    given = [p.removeprefix(root) if os.path.isabs(p) else p for p in given]
    exclude = [(settings.folder, settings.exclude), (os.getcwd(), given), (root, given)]
    return Scope(cache, existing(args.paths), exclude)


def _with_hosts(
    args: Namespace, snapshot: Snapshot, findings: list[Finding], cache: FileCache
) -> list[Finding]:
    folder = project_of(snapshot.plan.root)
    if args.host:
        from shelfscope.cli.commands.host_checks import under_one_host

        found = under_one_host(args, snapshot, folder, findings)
    elif snapshot.plan.by_first_line:
        return findings
    else:
        found = with_dropped_skills(findings, snapshot, folder, cache)
    # A host also reads the user's own files. Their skills are not the workspace's concern.
    asked = existing(args.paths)
    files = {entry.file for entry in snapshot.entries} | {f.file for f in findings}
    is_whole_project = args.host and folder in asked
    kept, others = [], 0
    for finding in found:
        is_inside = finding.file in files or any(is_within(finding.file, path) for path in asked)
        is_skill = os.path.basename(finding.file) == SKILL_FILE or "skills" in finding.file.split(
            os.sep
        )
        if is_inside or (is_whole_project and not is_skill):
            kept.append(finding)
        else:
            others += 1
    if others and args.host:
        output.say(f"Not shown: {count(others, 'finding')} outside the PATHs. `context` has them.")
    return kept


def _fix(args: Namespace, snapshot: Snapshot) -> None:
    from shelfscope.gate.repairs import repairs

    root, settings = snapshot.plan.root, _settings(args, snapshot.plan)
    scope, asked = _scope(args, root, settings, FileCache()), (root, *existing(args.paths))
    files = [
        doc.file
        for shelf in snapshot.workspace.shelves
        for doc in shelf
        if scope.includes(doc.file)
    ]
    own = [
        f
        for f in files
        if any(is_within(os.path.realpath(f), os.path.realpath(path)) for path in asked)
    ]
    for repair in repairs(own, settings.ignore, {*asked, *snapshot.plan.roots}):
        if repair.skipped:
            output.say(one_line(f"Skipped {output.here(repair.file)}: {repair.skipped}."))
        if not repair.changes_anything:
            continue
        if args.diff:
            output.write(repair.diff(os.getcwd()), exact=True)
            continue
        paths = existing(args.paths)
        try:
            repair.apply()
        except AxError as error:
            problem = f"{error.subject}. {error.recovery}"
            output.say(one_line(f"Skipped {output.here(repair.file)}: {problem}"))
        else:
            args.paths = [repair.target if path == repair.file else path for path in paths]
            output.say(f"Fixed {output.here(repair.target)}")


def _write(args: Namespace, findings: Sequence[Finding]) -> None:
    base = os.getcwd()
    if args.json or args.format == "json":
        output.write_json([finding.to_json(base) for finding in findings])
    elif args.format == "sarif":
        output.write_json(formats.as_sarif(findings, base))
    elif args.format == "github":
        output.write("".join(f"{line}\n" for line in formats.as_github(findings, base)), exact=True)
    else:
        output.write("".join(f"{line}\n" for line in formats.as_text(findings, base, not args.all)))
