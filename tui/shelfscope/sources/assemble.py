"""A Workspace to a Snapshot: who is admitted, who loses a clash, and where each entry stands."""

import os
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType

from shelfscope.core.catalog import RANKINGS, Catalog, CatalogView, Settings
from shelfscope.core.door_definitions import DOORS
from shelfscope.core.errors import E_CONFIG, AxError, nearest
from shelfscope.core.index import Standing
from shelfscope.core.modes import CHAT, WORK, Mode, matcher
from shelfscope.core.namespaces import RESERVED
from shelfscope.core.search import model_files
from shelfscope.sources.config import least_ceiling
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.findings import Finding, Severity, in_order, shown
from shelfscope.sources.manifests import Manifest
from shelfscope.sources.plan import Plan, ReadingRoom
from shelfscope.sources.skills import SkillDoc
from shelfscope.sources.snapshot import BUILT_IN, Entry, Live, Options, Snapshot
from shelfscope.sources.tools import ToolDoc, ToolPlace, definition_size, labelled
from shelfscope.sources.workspace import Workspace, existing, read_workspace


def load(
    *paths: str | os.PathLike[str],
    mode: str | Mode = "work",
    ceiling: int | None = None,
    building: str | None = None,
    ranking: str | None = None,
) -> Snapshot:
    """Read a workspace once. A broken file is a finding; a broken configuration is an AxError."""
    workspace = read_workspace(FileCache(), existing(paths), building)
    if isinstance(mode, Mode):
        workspace = workspace._replace(plan=workspace.plan.adding(declared_modes=[mode]))
        mode = mode.name
    return assemble(workspace, Options(mode, ceiling, ranking))


def assemble(
    workspace: Workspace, options: Options, live: Mapping[str, Live] | None = None
) -> Snapshot:
    """Admit a workspace under a mode and a ceiling. `live` is what connected servers list."""
    plan, live = workspace.plan, MappingProxyType(dict(live or {}))
    if options.mode not in plan.modes:
        subject, recovery = f"there is no mode {options.mode!r}", f"Use {', '.join(plan.modes)}."
        raise AxError(
            E_CONFIG, "set the mode", subject, recovery, nearest(options.mode, plan.modes)
        )
    settings = plan.settings
    if options.ceiling is not None:
        if options.ceiling < (least := least_ceiling(settings)):
            subject = f"{options.ceiling} bytes would not hold the index's header and its count"
            raise AxError(E_CONFIG, "set the ceiling", subject, f"Make it {least} or more.")
        settings = settings._replace(ceiling=options.ceiling)

    settings, missing_model = _with_ranking(
        settings._replace(ranking=options.ranking or settings.ranking), plan
    )
    admission = _Admission(workspace, Catalog(settings))
    admission.findings += missing_model
    admission.admit_tools(live)
    admission.admit_skills()
    mode = admission.with_exposures(plan.modes[options.mode])
    admission.catalog.set_mode(mode)
    catalog = CatalogView.copy_of(admission.catalog)

    listed = {slot.entry[:2]: slot.standing for slot in catalog.index.slots}
    core = {("tool", name): Standing.CORE for name in admission.tools if catalog.is_core(name)}
    standing = (listed | core).get
    why = (
        "Dormant. Its namespace has one line of the index, and `tool` finds it."
        if catalog.namespaces
        else ""
    )
    tools, skills, rest = admission.tools, admission.skills, Standing.OVERFLOW
    entries = (
        *[
            Entry(
                "tool",
                n,
                standing(("tool", n), rest),
                tools[n],
                why if ("tool", n) not in core else "",
            )
            for n in sorted(tools)
        ],
        *[Entry("skill", n, standing(("skill", n), rest), skills[n]) for n in sorted(skills)],
        *sorted(admission.others, key=lambda e: (e.kind != "tool", e.name, e.file, e.line)),
    )
    findings = in_order([*admission.findings, *admission.hiding_built_ins()])
    return Snapshot(catalog, entries, findings, mode, options, workspace, live)


def _with_ranking(settings: Settings, plan: Plan) -> tuple[Settings, list[Finding]]:
    """Without its model, `hybrid` gives way to BM25."""
    if settings.ranking not in RANKINGS:
        raise AxError(
            E_CONFIG,
            "set the ranking",
            f"there is no ranking {settings.ranking!r}",
            f"Use {', '.join(RANKINGS)}.",
        )
    if settings.ranking != "hybrid":
        return settings, []
    folder = settings.model or model_files.default_folder()
    if not model_files.is_installed():
        why, fix = (
            "the extra `semantic`",
            f"{model_files.INSTALL} Then run `shelfscope fetch-model`.",
        )
    elif not model_files.weights_in(folder):
        why, fix = (
            f"a model in {folder}",
            "Run `shelfscope fetch-model`, or correct `model` in [catalog].",
        )
    else:
        return settings._replace(model=folder), []
    message = f"the ranking `hybrid` needs {why}, so BM25 serves"
    return settings._replace(ranking="bm25"), [
        Finding(Severity.WARNING, "no-model", *(plan.ranking_at or (plan.root, 1)), message, fix)
    ]


def _namespace(doc: ToolDoc) -> str:
    return labelled(doc.label, "").removesuffix("_")


def _nfc(name: str) -> str:
    """macOS and editors disagree on how an accent is stored."""
    return unicodedata.normalize("NFC", name)


class _Admission:
    def __init__(self, workspace: Workspace, catalog: Catalog) -> None:
        self.workspace, self.plan, self.catalog = workspace, workspace.plan, catalog
        self.findings: list[Finding] = list(self.plan.findings)
        self.tools: dict[str, ToolDoc] = {}
        self.skills: dict[str, SkillDoc] = {}
        self.others: list[Entry] = []

    def _manifests(self, live: Mapping[str, Live]) -> Iterator[Manifest]:
        lists = {}
        for label, spec in self.plan.servers.items():
            if self.catalog.namespaces and label in RESERVED:
                subject = f"{spec.file}:{spec.line}: sprawling keeps the label {label!r} for itself"
                raise AxError(
                    E_CONFIG, "open the workspace", subject, "Give the server another label."
                )
            manifest, findings = live.get(label, Live())
            self.findings += findings
            if manifest is not None:
                lists[label] = manifest
        yield from (read for file, read in self.workspace.manifests if file.label not in lists)
        yield from lists.values()

    def admit_tools(self, live: Mapping[str, Live]) -> None:
        for manifest in self._manifests(live):
            self.findings += manifest.findings
            for doc in manifest.tools:
                self.findings += doc.findings
                if doc.tool is None:
                    self._refuse_tool(doc, doc.findings[0])
                elif self._exposure(doc) == "off":
                    self.others.append(
                        Entry("tool", doc.name, Standing.UNADMITTED, doc, "[catalog] turns it off")
                    )
                elif (first := self.tools.setdefault(doc.name, doc)) is not doc:
                    self.findings.append(clash := self._clash(first, doc))
                    self._refuse_tool(doc, clash)
                else:
                    self.catalog.admit_checked(
                        doc.tool, _namespace(doc) if self.catalog.namespaces else ""
                    )
        for name, door in self.catalog.doors.items():
            if own := self.tools.get(name):
                message = f"{name} replaces the definition of the door of that name"
                fix = "If it is meant as a tool of its own, give its manifest a `label`."
                file, line, at = own.place
                self.findings.append(
                    Finding(Severity.NOTE, "door-replaced", file, line, message, fix, at)
                )
            else:
                self.tools[name] = ToolDoc(
                    name, ToolPlace(BUILT_IN, 1), door, size=definition_size(door)
                )
                self.catalog.admit_checked(door)

    def _exposure(self, doc: ToolDoc) -> str | None:
        """What the city's `[catalog]` tables say of a tool. They have no say over the doors."""
        if self.plan.exposures and self.catalog.namespaces and doc.name not in self.catalog.doors:
            for tools, namespaces in self.plan.exposures:
                if (
                    said := tools.get(doc.name)
                    or namespaces.get(_namespace(doc) or "sprawling")
                    or namespaces.get(doc.label or "")
                ):
                    return said
        return None

    def with_exposures(self, mode: Mode) -> Mode:
        """Under 0.0.13 both built-in modes have one core, which the city may change."""
        if not self.catalog.namespaces:
            return mode
        usual = WORK.core if mode.core == CHAT.core else mode.core
        is_usual = matcher([*(name for name in usual if name not in DOORS), *self.catalog.doors])
        exposed = {name: self._exposure(doc) for name, doc in self.tools.items()}
        return replace(
            mode,
            core=tuple(
                n for n, said in exposed.items() if said == "core" or (not said and is_usual(n))
            ),
        )

    def _refuse_tool(self, doc: ToolDoc, cause: Finding) -> None:
        self.others.append(Entry("tool", doc.name, Standing.REFUSED, doc, cause.message))

    def _clash(self, first: ToolDoc, second: ToolDoc) -> Finding:
        here, there = (shown(doc.place.file, self.plan.root) for doc in (second, first))
        message = f"{second.name} in {here} is refused: {there}:{first.place.line} has that name"
        fix = "Give the manifests different labels ([[manifest]] `label` in shelfscope.toml)."
        file, line, at = second.place
        fix = "Rename one of the two." if here == there else fix
        return Finding(Severity.ERROR, "tool-clash", file, line, message, fix, at)

    def admit_skills(self) -> None:
        room = self.plan.reading_room
        in_room = matcher(map(_nfc, room.names if room else ()))
        winners: dict[str, SkillDoc] = {}
        for shelf in reversed(self.workspace.shelves):
            for doc in shelf:
                self.findings += doc.findings
                if doc.entry is None:
                    self._leave_out(doc, Standing.REFUSED, doc.findings[0].message)
                elif winners.setdefault(doc.name, doc) is not doc:
                    self._shadow(doc, winners[doc.name])
                elif room and not in_room(_nfc(doc.name)):
                    where = f"{shown(room.file, self.plan.root)}:{room.line}"
                    self._leave_out(doc, Standing.UNADMITTED, f"not in the reading room ({where})")
                elif doc.carried:
                    self.skills[doc.name] = doc
                    self.catalog.admit_carried_skill(doc.entry)
                else:
                    self.skills[doc.name] = doc
                    self.catalog.admit_skill(doc.entry)
        if room:
            self.findings += self._not_on_a_shelf(room)

    def _leave_out(self, doc: SkillDoc, standing: Standing, why: str) -> None:
        self.others.append(Entry("skill", doc.name, standing, doc, why))

    def _shadow(self, doc: SkillDoc, winner: SkillDoc) -> None:
        why = f"shadowed by {shown(winner.file, self.plan.root)}, which has its name"
        fix = "If both should reach the model, rename one."
        self.findings.append(Finding(Severity.NOTE, "shadowed", doc.file, 1, why, fix))
        self._leave_out(doc, Standing.SHADOWED, why)

    def _not_on_a_shelf(self, room: ReadingRoom) -> Iterator[Finding]:
        held = {_nfc(doc.name) for shelf in self.workspace.shelves for doc in shelf}
        for name in room.names:
            if _nfc(name) in held or any(map(matcher([_nfc(name)]), held)):
                continue
            message = f"the reading room names {name!r}, which no shelf holds"
            fix = "Add the skill, or drop the name."
            for close in nearest(name, held, limit=1):
                fix = f"Did you mean {close!r}?"
            yield Finding(Severity.WARNING, "not-on-a-shelf", room.file, room.line, message, fix)

    def hiding_built_ins(self) -> Iterator[Finding]:
        """`describe` and `read` look at what is admitted before the Catalog's own entries."""
        for name in ("dev", *(f"mode:{mode}" for mode in self.plan.modes)):
            for doc in (self.tools.get(name), self.skills.get(name)):
                if doc is None:
                    continue
                message = f"{name} hides the built-in entry of that name, which the prompt lists"
                yield Finding(
                    Severity.WARNING, "hides-built-in", doc.file, doc.line, message, "Rename it."
                )
