"""A host's context from the files alone, with an account of every skill that one could expect."""

import os
from collections.abc import Iterator, Sequence

from shelfscope.base.findings import Finding, from_os
from shelfscope.base.text import count
from shelfscope.hosts import registry
from shelfscope.hosts.environment import FoundFile, HostEnvironment
from shelfscope.hosts.instruction_rows import MAX_FOLDERS, instruction_rows, nested_files
from shelfscope.hosts.protocol import Host, Prediction, Program
from shelfscope.hosts.release import installed_release
from shelfscope.hosts.settings_rows import hook_rows, ignored_servers, misspelt_settings
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.sources.entries import Cause, Entry, PartKind, switched_off
from shelfscope.sources.plan import ServerSpec, is_within
from shelfscope.sources.servers.config_rows import as_written

_SKILL_NAMES = ("skill.md", "skill.md.txt", "skill.markdown")
_NOT_SKILLS = ("readme", "license", "changelog", "contributing", ".")


def looks_like_a_skill(found: FoundFile) -> bool:
    """SKILL.md in any spelling, or a Markdown file directly in a folder of skills."""
    name = found.name.lower()
    if name in _SKILL_NAMES:
        return True
    if found.steps or not name.endswith(".md"):
        return False
    instructions = (registry.host(host).instruction_file.lower() for host in registry.names())
    return not name.startswith((*_NOT_SKILLS, *(file.removesuffix("md") for file in instructions)))


def expected_skills(host_env: HostEnvironment) -> dict[str, list[FoundFile]]:
    """The skills in the folders that any host reads, by folder."""
    hosts = [registry.host(name) for name in registry.names()]
    bundled = {folder for host in hosts for folder in host.bundled_folders}
    return {
        root: [
            f
            for f in host_env.walk(root)
            if looks_like_a_skill(f) and bundled.isdisjoint(f.steps[:1])
        ]
        for host in hosts
        for root in host.skill_roots(host_env)
    }


def copy_names(entry: Entry) -> set[str]:
    """The names that another copy of this skill may have: its own, and its folder's."""
    if entry.kind is not PartKind.SKILL:
        return set()
    if entry.owner:
        return {entry.name}
    return {entry.name, os.path.basename(os.path.dirname(entry.file))}


def predict(name: str, host_env: HostEnvironment) -> Prediction:
    """The host's own prediction, with its servers, and with the skills that it never opens."""
    host, broken = registry.host(name), list[Finding]()
    host_env = host_env._replace(release=installed_release(name, host_env), broken=broken)
    prediction, declared = host.predict(host_env), host.servers(host_env)
    expected, own_roots = expected_skills(host_env), set(host.skill_roots(host_env))
    real = {
        found.path: found.real for files in [*expected.values(), host_env.loose] for found in files
    }
    accounted = {real.get(entry.file, entry.file) for entry in prediction.entries}
    entries = [entry for entry in prediction.entries if entry.kind is not PartKind.INSTRUCTIONS]
    # The host's own folders come first: what is wrong there says more than "wrong folder".
    roots = sorted(expected, key=lambda root: root not in own_roots)
    own_files = {name: entry.file for entry in entries for name in copy_names(entry)}
    for root, files in [*((root, expected[root]) for root in roots), ("", list(host_env.loose))]:
        is_own_root = not root or root in own_roots
        for found in files:
            if found.real in accounted:
                continue
            accounted.add(found.real)
            entry = _unopened(host, host_env, found, root, is_own_root)
            own_copy = None if is_own_root else own_files.get(entry.name)
            if own_copy is None:
                entries.append(entry)
            elif host_env.data(own_copy) != host_env.data(found.path):
                # An equal copy that was installed for another host is not missing from this one.
                reason = f"{entry.cause.reason}, and its own {host_env.shown(own_copy)} differs"
                fix = "If the two are meant to be one skill, make them equal."
                entries.append(entry.left_out(entry.cause._replace(reason=reason, fix=fix)))
    ignored, misplaced = ignored_servers(host, host_env, prediction.configs, declared.servers)
    for spec in (*declared.servers, *ignored):
        entries += _held_back_tools(host, spec, declared.servers)
    entries += instruction_rows(host, host_env, prediction)
    entries += hook_rows(host, host_env, prediction)
    broken += [config.problem for config in prediction.configs if config.problem]
    reported = {(finding.file, finding.line) for finding in declared.findings}
    misplaced = [f for f in misplaced if (f.file, f.line) not in reported]
    findings = [*prediction.findings, *broken, *declared.findings, *misplaced]
    return prediction._replace(
        entries=tuple(entries),
        servers=declared.servers,
        findings=tuple(dict.fromkeys([*findings, *misspelt_settings(host, prediction.configs)])),
        broken=tuple(dict.fromkeys(broken)),
        notes=(*prediction.notes, *_notes(host, host_env)),
    )


def _notes(host: Host, host_env: HostEnvironment) -> Iterator[str]:
    if host_env.release not in (None, host.version):
        yield (
            f"Your {host.title} seems to be {host_env.release}, but these rules are for "
            f"{host.version}, so it may send something else."
        )
    folder = host_env.folder
    if folder != host_env.home and not host_env.cache.walk(nested_files, folder)[1]:
        yield f"Only the first {MAX_FOLDERS:,} subfolders were searched for instruction files."


def _unopened(
    host: Host, host_env: HostEnvironment, found: FoundFile, root: str, is_own_root: bool
) -> Entry:
    is_package = found.name.lower() in _SKILL_NAMES
    name = found.folder if is_package else from_os(found.name[:-3])
    here = host_env.shown(root) if root and is_own_root else host.skills_folder
    move = f"Move it to {here}/{name}/SKILL.md."
    if not is_own_root:
        reason = f"{host.title} does not read {host_env.shown(root)}"
        fix = f"Link it into {host.skills_folder}."
        if found.name != "SKILL.md":
            # A link would keep the name that makes hosts skip it.
            fix = f"Copy it to {here}/{name}/SKILL.md."
        cause = Cause(reason, fix, "wrong-folder")
    elif not is_package:
        cause = Cause(f"{host.title} skips a flat file", move, "misplaced-skill")
    elif found.name != "SKILL.md":
        reason = f"{host.title} looks for exactly SKILL.md, and skips {found.name}"
        cause = Cause(reason, "Rename it to SKILL.md.", "near-miss")
    elif not host_env.exists(found.path):
        cause = Cause("it is a broken link", "Fix the link, or remove it.", "dangling-link")
    elif found.is_in_dot_folder:
        cause = Cause(
            f"{host.title} skips a folder whose name starts with a dot",
            "Rename the folder.",
            "misplaced-skill",
        )
    elif len(found.steps) == 1:
        cause = Cause(
            f"{host.title} skips a folder of this name", "Rename the folder.", "misplaced-skill"
        )
    else:
        cause = Cause(
            f"{host.title} does not look for a skill at this depth", move, "misplaced-skill"
        )
    return Entry(name, PartKind.SKILL, found.path).left_out(cause)


def all_tools_of(host: Host, spec: ServerSpec, cause: Cause) -> Entry:
    """One entry for a server that gave the host no list: its tools' names cannot be known."""
    name = host.tool_name(spec, "X").removesuffix("X") + "*"
    entry = Entry(name, PartKind.TOOL, spec.file, owner=f"server {spec.label}")
    return entry.left_out(cause._replace(line=spec.line))


def _held_back_tools(
    host: Host, spec: ServerSpec, servers: Sequence[ServerSpec]
) -> Iterator[Entry]:
    if spec.off:
        if not any(other.label == spec.label and not other.off for other in servers):
            cause = Cause(
                f"its server is not started: {spec.off}", spec.off_fix, is_off=not spec.off_fix
            )
            yield all_tools_of(host, spec, cause)
        return
    for tool in spec.without_tools:
        cause = switched_off(f"{spec.filter_setting} filters it out", spec.line, code="")
        name = host.tool_name(spec, tool)
        yield Entry(name, PartKind.TOOL, spec.file, owner=f"server {spec.label}").left_out(cause)


def predicted_context(name: str, prediction: Prediction) -> Context:
    """Only the user's own text: the host's, its hooks' and its servers' are not in any file."""
    host = registry.host(name)
    rows = [Part(e.kind, e.name, e.file, e.listed, e.owner) for e in prediction.entries if e.listed]
    unknown = [f"{host.title}'s own prompt and tools"]
    running = [spec.label for spec in prediction.servers if not spec.off]
    if running:
        unknown.append(f"the tools of {count(len(running), 'server')} ({', '.join(running)})")
    if any(program.what.endswith(" hook") for program in prediction.programs):
        unknown.append("what its hooks print")
    notes = (f"Not counted, because files cannot tell: {'; '.join(unknown)}.", *prediction.notes)
    notes += tuple(
        f"{f.file} does not parse, so its settings are missing." for f in prediction.broken
    )
    parts = (*prediction.instructions, *rows)
    return Context(
        name,
        host.title,
        host.version,
        Evidence.PREDICTED,
        parts,
        prediction.entries,
        prediction.model,
        notes,
    )


def what_starting_runs(prediction: Prediction) -> tuple[Program, ...]:
    """The hooks, helpers and servers, with no secret in them."""
    servers = [
        Program(f"server {s.label}", as_written(s), s.file) for s in prediction.servers if not s.off
    ]
    return (*prediction.programs, *servers)


def likeliest_host(host_env: HostEnvironment) -> str | None:
    """The host last used in the folder, else the first that is set up, the project's first."""
    hosts = {name: registry.host(name) for name in registry.names()}
    used = {name: host.last_used(host_env) for name, host in hosts.items()}
    if any(used.values()):
        return max(used, key=lambda name: used[name])
    signs = [(name, path) for name, host in hosts.items() for path in host.set_up_in(host_env)]
    signs.sort(key=lambda sign: not is_within(sign[1], host_env.folder))
    return next((name for name, path in signs if host_env.exists(path)), None)


def hosts_set_up(host_env: HostEnvironment) -> list[str]:
    """The hosts that the folder, or its repository, has files for."""
    names = []
    nested = {os.path.basename(f) for f in host_env.cache.walk(nested_files, host_env.folder)[0]}
    for name in registry.names():
        host = registry.host(name)
        signs = (
            path
            for there in (host_env._replace(folder=folder) for folder in host_env.repository())
            for path in (
                *host.set_up_in(there),
                *map(there.path, (host.instruction_file, *host.other_instruction_files)),
                there.path(host.skills_folder or host.instruction_file),
            )
            if is_within(path, there.folder)
        )
        if host.instruction_file in nested or any(map(host_env.exists, signs)):
            names.append(name)
    return names
