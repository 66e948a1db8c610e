"""Who is admitted to the Catalog, who loses a clash, and why."""

import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

from shelfscope.base.errors import E_CONFIG, AxError, nearest
from shelfscope.base.findings import Finding, Severity, shown
from shelfscope.catalog.catalog import Admitted, Settings
from shelfscope.catalog.door_definitions import DOORS
from shelfscope.catalog.index import Standing
from shelfscope.catalog.modes import CHAT, WORK, Mode, matcher
from shelfscope.catalog.namespaces import NAMESPACED, RESERVED
from shelfscope.catalog.tool_names import labelled
from shelfscope.sources.entries import Cause, Entry, PartKind, Status
from shelfscope.sources.plan import ReadingRoom
from shelfscope.sources.skills.doc import SkillDoc
from shelfscope.sources.snapshot import BUILT_IN, ServerListing
from shelfscope.sources.tools.definitions import ToolDoc, ToolPlace, definition_size
from shelfscope.sources.tools.manifests import Manifest
from shelfscope.sources.workspace import Workspace

_Doc = TypeVar("_Doc")


def _in_name_order(docs: Mapping[str, _Doc]) -> dict[str, _Doc]:
    return {name: docs[name] for name in sorted(docs)}


def _namespace(doc: ToolDoc) -> str:
    return labelled(doc.label, "").removesuffix("_")


def _nfc(name: str) -> str:
    """macOS and editors disagree on how an accent is stored."""
    return unicodedata.normalize("NFC", name)


class Admission:
    """`tools` and `skills` are the admitted, in name order. `others` are all the rest."""

    def __init__(
        self, workspace: Workspace, settings: Settings, live: Mapping[str, ServerListing]
    ) -> None:
        self.workspace, self.plan = workspace, workspace.plan
        self.findings: list[Finding] = list(self.plan.findings)
        self.others: list[Entry] = []
        self._doors, self._has_namespaces = settings.doors, settings.rules == NAMESPACED
        self.tools = _in_name_order(self._admit_tools(live))
        self.skills = _in_name_order(self._admit_skills())
        self.findings += self._hiding_built_ins()

    def admitted(self) -> Admitted:
        tools, skills = self.tools.items(), self.skills.items()
        return Admitted(
            {name: doc.tool for name, doc in tools if doc.tool},
            {name: doc.entry for name, doc in skills if doc.entry},
            [name for name, doc in skills if doc.carried],
            {n: _namespace(d) for n, d in tools if d.label} if self._has_namespaces else {},
        )

    def _manifests(self, live: Mapping[str, ServerListing]) -> Iterator[Manifest]:
        lists = {}
        for label, spec in self.plan.servers.items():
            if self._has_namespaces and label in RESERVED:
                subject = f"{spec.file}:{spec.line}: sprawling keeps the label {label!r} for itself"
                raise AxError(
                    E_CONFIG, "open the workspace", subject, "Give the server another label."
                )
            manifest, findings = live.get(label, ServerListing())
            self.findings += findings
            if manifest is not None:
                lists[label] = manifest
        yield from (read for file, read in self.workspace.manifests if file.label not in lists)
        yield from lists.values()

    def _admit_tools(self, live: Mapping[str, ServerListing]) -> dict[str, ToolDoc]:
        tools: dict[str, ToolDoc] = {}
        can_be_off = bool(self.plan.exposures)
        for manifest in self._manifests(live):
            self.findings += manifest.findings
            self.findings += [finding for doc in manifest.tools for finding in doc.findings]
            for doc in manifest.tools:
                if doc.tool is None:
                    self._refuse(doc, doc.findings[0])
                elif can_be_off and self._exposure(doc) == "off":
                    self._leave_out(doc, Standing.UNADMITTED, Cause("[catalog] turns it off"))
                elif tools.setdefault(doc.name, doc) is not doc:
                    clash = self._clash(tools[doc.name], doc)
                    self.findings.append(clash)
                    self._refuse(doc, clash)
        self._add_doors(tools)
        return tools

    def _add_doors(self, tools: dict[str, ToolDoc]) -> None:
        for name, door in self._doors.items():
            if own := tools.get(name):
                message = f"{name} replaces the definition of the built-in tool of that name"
                fix = "If it is meant as a tool of its own, give its manifest a `label`."
                file, line, at = own.place
                self.findings.append(
                    Finding(Severity.NOTE, "door-replaced", file, line, message, fix, at, (name,))
                )
            else:
                tools[name] = ToolDoc(
                    name,
                    ToolPlace(BUILT_IN, 1),
                    door,
                    size=definition_size(door),
                    schema=door.schema,
                )

    def _exposure(self, doc: ToolDoc) -> str | None:
        """What the city's `[catalog]` tables say of a tool. They have no say over the doors."""
        if self.plan.exposures and self._has_namespaces and doc.name not in self._doors:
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
        if not self._has_namespaces:
            return mode
        usual = WORK.core if mode.core == CHAT.core else mode.core
        is_usual = matcher([*(name for name in usual if name not in DOORS), *self._doors])
        exposed = {name: self._exposure(doc) for name, doc in self.tools.items()}
        return replace(
            mode,
            core=tuple(
                n for n, said in exposed.items() if said == "core" or (not said and is_usual(n))
            ),
        )

    def _refuse(self, doc: ToolDoc | SkillDoc, cause: Finding) -> None:
        self._leave_out(doc, Standing.REFUSED, Cause(cause.message, cause.fix))

    def _clash(self, first: ToolDoc, second: ToolDoc) -> Finding:
        here, there = (shown(doc.place.file, self.plan.root) for doc in (second, first))
        message = f"{second.name} in {here} is refused: {there}:{first.place.line} has that name"
        fix = "Give the manifests different labels ([[manifest]] `label` in shelfscope.toml)."
        file, line, at = second.place
        fix = "Rename one of the two." if here == there else fix
        return Finding(Severity.ERROR, "tool-clash", file, line, message, fix, at, (second.name,))

    def _admit_skills(self) -> dict[str, SkillDoc]:
        room = self.plan.reading_room
        in_room = matcher(map(_nfc, room.names if room else ()))
        winners: dict[str, SkillDoc] = {}
        skills = {}
        for shelf in reversed(self.workspace.shelves):
            self.findings += [finding for doc in shelf for finding in doc.findings]
            for doc in shelf:
                if doc.entry is None:
                    self._refuse(doc, doc.findings[0])
                elif winners.setdefault(doc.name, doc) is not doc:
                    self._shadow(doc, winners[doc.name])
                elif room and not in_room(_nfc(doc.name)):
                    where = f"{shown(room.file, self.plan.root)}:{room.line}"
                    reason, fix = (
                        f"not among the allowed skills ({where})",
                        "Add it to `reading_room`.",
                    )
                    self._leave_out(doc, Standing.UNADMITTED, Cause(reason, fix))
                else:
                    skills[doc.name] = doc
        # A name that we do not find may be on a shelf that we cannot read.
        if room and not self.plan.unread_shelves:
            self.findings += self._not_on_a_shelf(room)
        return skills

    def _leave_out(self, doc: ToolDoc | SkillDoc, standing: Standing, cause: Cause) -> None:
        kind = PartKind.TOOL if isinstance(doc, ToolDoc) else PartKind.SKILL
        entry = Entry(doc.name, kind, doc.file, Status.LEFT_OUT, cause, doc.disclosure)
        self.others.append(entry._replace(standing=standing, doc=doc))

    def _shadow(self, doc: SkillDoc, winner: SkillDoc) -> None:
        why = f"replaced by {shown(winner.file, self.plan.root)}, which has its name"
        fix = "If both should reach the model, rename one."
        self.findings.append(Finding(Severity.NOTE, "shadowed", doc.file, 1, why, fix))
        self._leave_out(doc, Standing.SHADOWED, Cause(why, fix))

    def _not_on_a_shelf(self, room: ReadingRoom) -> Iterator[Finding]:
        held = {_nfc(doc.name) for shelf in self.workspace.shelves for doc in shelf}
        for name in room.names:
            if _nfc(name) in held or any(map(matcher([_nfc(name)]), held)):
                continue
            message = f"`reading_room` allows the skill {name!r}, which no shelf holds"
            fix = "Add the skill, or drop the name."
            for close in nearest(name, held, limit=1):
                fix = f"Did you mean {close!r}?"
            yield Finding(
                Severity.WARNING,
                "not-on-a-shelf",
                room.file,
                room.line,
                message,
                fix,
                subject=(name,),
            )

    def _hiding_built_ins(self) -> Iterator[Finding]:
        """`describe` and `read` look at what is admitted before the Catalog's own entries."""
        for name in ("dev", *(f"mode:{mode}" for mode in self.plan.modes)):
            for doc in (self.tools.get(name), self.skills.get(name)):
                if doc is None:
                    continue
                message = f"{name} hides the built-in entry of that name, which the prompt lists"
                yield Finding(
                    Severity.WARNING,
                    "hides-built-in",
                    doc.file,
                    doc.line,
                    message,
                    "Rename it.",
                    subject=(name,),
                )
