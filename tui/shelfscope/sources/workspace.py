"""Reads the PATHs into a Workspace: all the files, before the Catalog admits any entry."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from shelfscope.base.errors import E_CONFIG, AxError
from shelfscope.base.findings import Finding, Severity
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.file_names import CITY_MARK, CONFIG_FILE, MCP_JSON
from shelfscope.sources.host_files import HostFiles
from shelfscope.sources.plan import Holds, ManifestFile, Plan, ServerSpec, Shelf
from shelfscope.sources.request_files import read_request_file
from shelfscope.sources.scan import is_a_record, names_tools, run_files_below, scan
from shelfscope.sources.skills.doc import SkillDoc
from shelfscope.sources.skills.reader import SKILL_FILE, near_miss, read_skill, refused_skill
from shelfscope.sources.tools.manifests import Manifest, read_manifest

_PLUGIN_FOLDERS = ("-plugin", os.path.join(".agents", "plugins"))


class Workspace(NamedTuple):
    """`shelves` go from the lowest priority to the highest. Each is sorted by path."""

    plan: Plan
    shelves: tuple[tuple[SkillDoc, ...], ...]
    manifests: tuple[tuple[ManifestFile, Manifest], ...]

    def with_servers(self, servers: Sequence[ServerSpec]) -> "Workspace":
        """Where labels clash, these servers win."""
        declared = (*servers, *self.plan.declared_servers)
        return self._replace(plan=self.plan._replace(declared_servers=declared))


def existing(paths: Sequence[str | os.PathLike[str]]) -> tuple[str, ...]:
    """The PATHs as absolute paths; `.` if there are none."""
    found = tuple(os.path.abspath(os.path.expanduser(path)) for path in paths or ["."])
    for path in found:
        if not os.path.lexists(path):
            recovery = "Give a folder, a shelfscope.toml, a manifest or a skill file."
            raise AxError(E_CONFIG, "open the workspace", f"{path} does not exist", recovery)
    return found


def read_workspace(
    cache: FileCache,
    paths: Sequence[str],
    hosts: tuple[HostFiles, ...],
    building: str | None = None,
) -> Workspace:
    """`hosts` is `registry.host_files()`. Raises an AxError if the configuration is broken."""
    plan = Plan(paths[0] if cache.listing(paths[0]) else os.path.dirname(paths[0]))
    for path in paths:
        plan = _with_path(cache, plan, path, hosts, building)
    if building is not None and plan.building is None:
        recovery = "Leave --building out, or open a folder that holds .sprawling/."
        raise AxError(E_CONFIG, "choose a building", "this is not a sprawling city", recovery)
    folders = [shelf for shelf in plan.shelves if shelf.holds is not Holds.ONE_FILE]
    faults = [finding for shelf in folders for finding in _shelf_findings(cache, shelf)]
    plan = plan.adding(roots=[s.path for s in folders], findings=[*_label_clashes(plan), *faults])

    wanted: dict[tuple[str, str | None], ManifestFile] = {}
    for manifest in plan.manifests:
        wanted.setdefault((manifest.path, manifest.label), manifest)
    manifests = tuple((file, cache.read(read_manifest, *file)) for file in wanted.values())
    return Workspace(plan, _read_shelves(cache, plan, hosts), manifests)


def _with_path(
    cache: FileCache, plan: Plan, path: str, hosts: tuple[HostFiles, ...], building: str | None
) -> Plan:
    if cache.holds(path, CONFIG_FILE):
        return _with_folder(cache, plan, path, os.path.join(path, CONFIG_FILE), hosts, building)
    if cache.listing(path):
        return _with_folder(cache, plan, path, None, hosts, building)
    folder, name = os.path.split(path)
    plan = plan.adding(roots=[folder])
    if not os.path.lexists(path):
        fix = "Restore it. shelfscope is still watching this path."
        gone = Finding(Severity.ERROR, "missing-path", path, 1, "it no longer exists", fix)
        return plan.adding(findings=[gone])
    if cache.read(is_a_record, path, hosts):
        return plan.adding(run_files=[path])
    if name != CONFIG_FILE and not names_tools(path):
        from shelfscope.sources.servers.files import owner_of, read_server_file

        if owner := cache.read(owner_of, path, hosts):
            servers, findings = cache.read(read_server_file, path, owner)
            return plan.adding(declared_servers=servers, findings=findings)
    if name.lower().endswith(".toml"):
        return _with_folder(cache, plan, folder, path, hosts, building)
    if name.lower().endswith((".md", ".markdown")):
        if name != SKILL_FILE and name.lower() == SKILL_FILE.lower():
            plan = plan.adding(findings=[near_miss(path)])
        return plan.adding(shelves=[Shelf(path, Holds.ONE_FILE)])
    if request := cache.read(read_request_file, path):
        # A request is a run of one turn, and its tools are also a manifest.
        manifests = [ManifestFile(path, None, False)] if request.get("tools") else []
        return plan.adding(run_files=[path], manifests=manifests)
    return plan.adding(manifests=[ManifestFile(path)])


def _with_folder(
    cache: FileCache,
    plan: Plan,
    folder: str,
    config_file: str | None,
    hosts: tuple[HostFiles, ...],
    building: str | None,
) -> Plan:
    is_city = cache.holds(folder, CITY_MARK)
    if is_city:
        from shelfscope.sources.cities.layout import with_city_or_building

        plan = with_city_or_building(cache, plan, folder, building)
    plan = plan.adding(roots=[folder])
    declared: dict[str, object] = {}
    if config_file:
        from shelfscope.sources.config import with_config
        from shelfscope.sources.formats.toml_text import read_toml

        config = cache.read(read_toml, config_file)
        plan, declared = with_config(cache, plan, config), config.values
    plan = _with_server_files(cache, plan, folder, hosts)
    if is_city:
        return plan
    if declared.get("shelf") and declared.get("manifest"):
        # A workspace that names both is not scanned: it may be a huge repository.
        return plan.adding(
            run_files=cache.walk(run_files_below, os.path.join(folder, "runs"), hosts)
        )
    found = cache.walk(scan, folder)
    if not declared.get("shelf"):
        plan = plan.adding(shelves=[Shelf(folder)])
    if not declared.get("manifest"):
        manifests = [
            ManifestFile(file, None, names_tools(file))
            for file, in_tools in sorted(found.data)
            if (in_tools or names_tools(file)) and os.path.basename(file) != MCP_JSON
        ]
        plan = plan.adding(manifests=manifests, findings=found.findings)
    plugin_files = [f for f, _ in found.data if os.path.dirname(f).endswith(_PLUGIN_FOLDERS)]
    run_files = cache.walk(run_files_below, folder, hosts)
    return plan.adding(run_files=run_files, plugin_files=plugin_files)


def _with_server_files(
    cache: FileCache, plan: Plan, folder: str, hosts: Sequence[HostFiles]
) -> Plan:
    owners: dict[str, HostFiles] = {}
    for host in hosts:
        for name in (*host.server_files, *host.misplaced_server_files):
            owners.setdefault(name, host)
    # The first declaration of a label wins, and .mcp.json has priority over any host's own file.
    for name in sorted(owners, key=lambda name: name != MCP_JSON):
        file = os.path.join(folder, *name.split("/"))
        if cache.holds(folder, name.partition("/")[0]) and cache.holds(*os.path.split(file)):
            from shelfscope.sources.servers.files import read_misplaced_file, read_server_file

            if name in owners[name].server_files:
                servers, findings = cache.read(read_server_file, file, owners[name])
            else:
                servers, findings = cache.read(read_misplaced_file, file, owners[name])
            if name != MCP_JSON:
                # The Catalog does not depend on another program's file, so this is no error.
                findings = tuple(f._replace(severity=Severity.WARNING) for f in findings)
            plan = plan.adding(declared_servers=servers, findings=findings)
    return plan


def _label_clashes(plan: Plan) -> Iterator[Finding]:
    """Warn if one of our `[[mcp]]` rows hides a server. Different programs may share a label."""
    winners = plan.servers
    for spec in plan.declared_servers:
        first = winners.get(spec.label, spec)
        is_ours = not first.program and (not spec.program or spec.file.endswith(MCP_JSON))
        if is_ours and not spec.off and (first.file, first.line) != (spec.file, spec.line):
            message = (
                f"the label {spec.label!r} is taken by the server at {first.file}:{first.line}"
            )
            fix = "Remove one of the two servers, or change its `label`."
            clash = Finding(Severity.WARNING, "bad-server", spec.file, spec.line, message, fix)
            yield clash._replace(subject=(spec.label, "label"))


def _shelf_findings(cache: FileCache, shelf: Shelf) -> Iterator[Finding]:
    if shelf.declared and not cache.listing(shelf.path):
        message = f"there is no folder at {shelf.path}"
        fix = f"Create the folder, or correct its path in {os.path.basename(shelf.declared[0])}."
        subject = (os.path.basename(shelf.path),)
        yield Finding(
            Severity.WARNING, "missing-shelf", *shelf.declared, message, fix, subject=subject
        )
    yield from cache.walk(scan, shelf.path).findings


def _is_alias(file: str, other: str) -> bool:
    return file != other and os.path.realpath(file) == os.path.realpath(other)


def _files_on(cache: FileCache, shelf: Shelf) -> tuple[list[str], list[str]]:
    """The shelf's skill files, and the files whose names are nearly SKILL.md. Both are sorted."""
    if shelf.holds is Holds.ONE_FILE:
        return [shelf.path], []
    found = cache.walk(scan, shelf.path)
    loose = found.loose if shelf.holds is Holds.PACKAGES_AND_FILES else []
    return sorted([*found.skills, *loose]), sorted(found.near_misses)


def _read_shelves(
    cache: FileCache, plan: Plan, hosts: Sequence[HostFiles]
) -> tuple[tuple[SkillDoc, ...], ...]:
    """A file on two shelves counts once, on the later shelf. A link and its target count once."""
    taken: set[str] = set()
    first_of_name: dict[str, str] = {}
    shelves = []
    for shelf in reversed(plan.shelves):
        files, near_misses = cache.walk(_files_on, shelf)
        own = [file for file in files if file not in taken]
        for is_stale in filter(None, (host.is_stale for host in hosts)):
            # The first file of a name wins it.
            own.sort(key=partial(is_stale, cache))
        docs = cache.read_each(read_skill, own, plan.root, shelf.carried, plan.by_first_line)
        if cache.links:
            docs = [
                d for d in docs if not _is_alias(d.file, first_of_name.setdefault(d.name, d.file))
            ]
        docs += [refused_skill(near_miss(file)) for file in near_misses if file not in taken]
        taken.update(files, near_misses)
        shelves.append(tuple(docs))
    return tuple(reversed(shelves))
