"""The commands on past runs: runs and replay."""

import contextlib
import os
from argparse import Namespace
from collections import Counter
from datetime import UTC, datetime

from shelfscope.analysis.changes import marked
from shelfscope.analysis.replay import Replay, replay
from shelfscope.analysis.usage import usage
from shelfscope.calls.store import Store
from shelfscope.cli import output
from shelfscope.cli.opening import opened
from shelfscope.core.errors import invalid
from shelfscope.core.text import clip, count, table
from shelfscope.hosts import registry
from shelfscope.runs.archive import Archive
from shelfscope.runs.model import STORE, Run, when
from shelfscope.sources.workspace import existing


def runs_command(args: Namespace) -> int:
    """List runs, show their usage, or delete one."""
    with contextlib.closing(Store()) as store:
        archive = Archive(store, registry.run_formats())
        if args.delete is not None:
            archive.refresh([])
            run_id = archive.find_to_delete(args.delete).id
            store.delete(run_id)
            output.say(f"Deleted the run {run_id}, and its claims.")
            return 0
        snapshot = opened(args, quiet=not args.usage)
        paths = existing(args.paths)
        if set(paths) <= set(snapshot.plan.run_files):
            # Only recorded files were asked about.
            archive = Archive(None, registry.run_formats())
        archive.refresh(snapshot.plan.run_files, paths)
    runs = archive.runs
    lines: list[tuple[str, ...]]
    if args.usage:
        uses = usage(runs, snapshot)
        rows = [
            {"name": u.entry.name, "kind": u.entry.kind, "calls": u.calls, "bytes": u.cost}
            for u in uses
        ]
        lines = [(u.entry.label, str(u.calls or "never"), str(u.cost)) for u in uses]
        header: tuple[str, ...] = ("ENTRY", "USED", "BYTES EACH TURN")
    else:
        rows = [_summary(run) for run in runs]
        lines = [(r.id, r.source, when(r), str(len(r.calls)), clip(r.about, 50)) for r in runs]
        header = ("RUN", "SOURCE", "STARTED", "CALLS", "ABOUT")
    if args.json:
        output.write_json(rows)
    elif lines:
        output.write(table([header, *lines]))
    else:
        output.say("No runs yet. Make one with `shelfscope call`, or give a folder of transcripts.")
    for problem in archive.problems:
        output.say_finding(problem)
    if archive.store_error:
        output.say(f"shelfscope: {archive.store_error}")
    return int(archive.store_error is not None)


def _summary(run: Run) -> dict[str, object]:
    return {
        "run": run.id,
        "source": run.source,
        "calls": len(run.calls),
        "failed": sum(call.failed for call in run.calls),
        "unanswered": sum(not call.answered for call in run.calls),
        "started": datetime.fromtimestamp(run.started, UTC).isoformat(timespec="seconds"),
        "about": run.about,
        "mode": run.mode,
        "file": output.here(run.file),
        "workspace": run.workspace,
        "verified": run.verified,
        "passed_over": dict(run.passed_over),
    }


def replay_command(args: Namespace) -> int:
    """Hold one run against today's Catalog."""
    snapshot = opened(args)
    with contextlib.closing(Store()) as store:
        if os.path.isfile(args.subject):
            run = _only_run(os.path.abspath(args.subject))
        else:
            archive = Archive(store, registry.run_formats())
            archive.refresh(snapshot.plan.run_files)
            run = archive.find(args.subject)
        result = replay(run, snapshot)
    if args.json:
        output.write_json(result.to_json())
    else:
        output.write(_replay_text(result))
    for problem in run.problems:
        output.say_finding(problem)
    return int(not run.verified)


def _only_run(file: str) -> Run:
    archive = Archive(None, registry.run_formats())
    archive.refresh([file], [file])
    if len(runs := archive.runs) == 1:
        return runs[0]
    for problem in archive.problems:
        output.say_finding(problem)
    recovery = "Give a run's id, then this file as a PATH. `shelfscope runs FILE` lists them."
    subject = f"{output.here(file)} holds {count(len(runs), 'run')}"
    raise invalid("replay", subject, recovery, [run.id for run in runs[:5]])


def _replay_text(result: Replay) -> str:
    run = result.run
    tally = ", ".join(f"{n} {today}" for today, n in Counter(v.today for v in result.calls).items())
    rows = [("SEQ", "TOOL", "THEN", "TODAY", "")]
    for v in result.calls:
        repeats = "" if v.repeats is None else f"repeats {v.repeats}"
        remark = f"{repeats} {v.reason}".strip()
        rows.append((str(v.call.seq), v.tool, v.call.result, v.today, remark))
    parts = [f"run {run.id} ({run.source}, {when(run)}): {tally or 'no calls'}\n", table(rows)]
    if result.pins:
        parts.append(table([("PIN", "TODAY"), *result.pins]))
    if result.resident is not None:
        what = "Resident segment" if run.source == STORE else "Index lines"
        parts.append(f"{what}, then and now:\n" + (marked(result.resident) or "the same\n"))
    return "\n".join(parts)
