"""Finds the hosts that drop a faulty skill, using the same rules as `context`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

from shelfscope.analysis.advice.loose_skills import with_loose_skills
from shelfscope.analysis.checks.host_findings import FAULTS
from shelfscope.analysis.checks.skills import is_usual
from shelfscope.base.findings import Finding, Severity
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.prediction import expected_skills, predict
from shelfscope.sources.entries import Entry, PartKind
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.skills.doc import SkillDoc
from shelfscope.sources.skills.reader import SKILL_FILE
from shelfscope.sources.snapshot import Snapshot

# Codes from loading that explain why a host drops a skill, the best explanation first.
_EXPLAINING_CODES = (
    "lenient-yaml", "no-front-matter", "text-above-front-matter", "no-description", "near-miss",
    "repeated-key", "unclosed-front-matter", "not-utf8", "bad-yaml", "wrong-type", "spec-name",
    "spec-description", "too-large", "dangling-link", "too-deep", "alias-explosion", "not-a-file",
)  # fmt: skip


def with_dropped_skills(
    findings: Sequence[Finding], snapshot: Snapshot, folder: str, cache: FileCache
) -> list[Finding]:
    """Add the affected hosts to the findings. The user's home folder is not read."""
    host_env = HostEnvironment(folder, cache, {"HOME": os.path.join(folder, os.devnull, "home")})
    docs = (doc for shelf in snapshot.workspace.shelves for doc in shelf)
    valid = {doc.file for doc in docs if _loads_everywhere(doc, cache)}
    host_env = with_loose_skills(host_env, snapshot, but=valid)
    if not host_env.loose and not any(expected_skills(host_env).values()):
        return list(findings)
    found, explanations = list(findings), _best_explanations(findings, host_env)
    for (file, code), hosts in _dropped_skills(host_env).items():
        entry, titles = next(iter(hosts.values())), ", ".join(hosts)
        is_explained = file in explanations and (
            code in ("host-drops", "near-miss")
            or found[explanations[file]].severity is Severity.ERROR
        )
        if is_explained:
            known = found[explanations[file]]
            found[explanations[file]] = known._replace(message=f"{known.message}; lost in {titles}")
        else:
            severity, verb = (
                (Severity.NOTE, "hidden") if code == "skill-hidden" else (Severity.WARNING, "lost")
            )
            message = f"{entry.name} is {verb} in {titles}: {entry.cause.reason}"
            line, fix, subject = entry.cause.line, entry.cause.fix, (entry.name,)
            found.append(Finding(severity, code, entry.file, line, message, fix, subject=subject))
    return found


def _dropped_skills(host_env: HostEnvironment) -> dict[tuple[str, str], dict[str, Entry]]:
    """Maps a skill's file and a finding code to each affected host's title and entry."""
    lost: dict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
    for name in registry.names():
        for entry in predict(name, host_env).entries:
            code = entry.cause.code
            if entry.kind is PartKind.SKILL and code in (*FAULTS, "skill-hidden"):
                lost[host_env.real_path(entry.file), code][registry.title(name)] = entry
    return lost


def _loads_everywhere(doc: SkillDoc, cache: FileCache) -> bool:
    """Whether every host loads the skill. Not predicting those saves most of a check's time."""
    folder, _, name = doc.file.rpartition(os.sep)
    return name == SKILL_FILE and is_usual(doc) and not cache.holds(folder, "agents")


def _best_explanations(findings: Iterable[Finding], host_env: HostEnvironment) -> dict[str, int]:
    """For each file, the index of the finding that best explains why a host drops it."""
    ranked = [
        (_EXPLAINING_CODES.index(f.code), n, f.file)
        for n, f in enumerate(findings)
        if f.code in _EXPLAINING_CODES
    ]
    return {host_env.real_path(file): n for _, n, file in sorted(ranked, reverse=True)}
