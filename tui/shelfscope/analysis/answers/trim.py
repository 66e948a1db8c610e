"""A plan for cutting a host's context. A saving comes from building the prompt without it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from shelfscope.analysis.answers.cuts import Cut, added_settings, possible_cuts
from shelfscope.analysis.answers.recent_use import RecentUse
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.base.text import count, size, split_lines, tokens
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Prediction
from shelfscope.prompts.context import Context, Evidence, Part
from shelfscope.sources.entries import PartKind, switched_off
from shelfscope.sources.plan import is_within

_FROM_FILES = (PartKind.SKILL, PartKind.COMMAND, PartKind.AGENT, PartKind.INSTRUCTIONS)
_NEXT_TO_NOTHING = 50
_MARKED = switched_off("it is marked in the plan; nothing is written", code="")


class Saving(NamedTuple):
    """`tokens` is None if only the host can tell. `refilled` counts the skills that gain text."""

    tokens: int | None
    refilled: int = 0
    # Whether some servers or hooks go too, whose size only the host can tell.
    is_partial: bool = False
    # The other instruction files that are then no longer sent, and those that are sent instead.
    files_lost: tuple[str, ...] = ()
    files_gained: tuple[str, ...] = ()

    @property
    def has_side_effects(self) -> bool:
        return bool(self.refilled or self.files_lost or self.files_gained)

    def text(self) -> str:
        text = self._amount_text()
        if self.files_lost:
            text += f", and the model also loses {', '.join(self.files_lost)}"
        if self.files_gained:
            text += f", but the model then gets {', '.join(self.files_gained)}"
        return text

    def _amount_text(self) -> str:
        if self.tokens is None:
            return "saves an unknown amount"
        amount = count(self.tokens, "token")
        saves = f"saves at least {amount}" if self.is_partial else f"saves {amount}"
        if not self.refilled:
            return saves
        gain = "gets its description" if self.refilled == 1 else "get their descriptions"
        link = "and" if self.tokens > _NEXT_TO_NOTHING else "but"
        return f"{saves}, {link} {count(self.refilled, 'skill')} {gain} back"


class PlanRow(NamedTuple):
    """One thing that can be cut, with what that saves and how often the runs used it."""

    cut: Cut
    saving: Saving
    # None for what is sent without being called, or if there is no run to count.
    used: int | None
    # Whether no run used it, but too few have had the chance.
    is_too_early: bool = False

    @property
    def is_unused(self) -> bool:
        return self.used == 0 and not self.is_too_early


def _size_of_files(prediction: Prediction, gone: Sequence[Cut]) -> int:
    texts = [e.listed for e in prediction.entries if not (gone and any(c.covers(e) for c in gone))]
    return size("".join([*texts, *(part.text for part in prediction.instructions)]))


class Planner:
    """Builds one host's prompt again and again, with some settings and files as if edited."""

    def __init__(self, builder: HostBuilder) -> None:
        self.builder, self._host = builder, registry.host(builder.name)
        self._host_env = builder.host_env.afresh()
        self._before = self._host.predict(self._host_env)
        over_budget = (entry for entry in self._before.entries if entry.cause.code == "over-budget")
        self._cut_short = {entry.file: len(entry.shown or "") for entry in over_budget}
        self._size = _size_of_files(self._before, ())
        # A host's own text, its tools, its servers' and its hooks' are known only from a capture.
        self._captured = [
            p for p in builder.context.parts if not (p.kind in _FROM_FILES and p.source)
        ]

    def rows(self, use: RecentUse, pause: Callable[[], None] = lambda: None) -> list[PlanRow]:
        """The largest saving first. `pause` is called before each row, and may raise."""
        found = []
        for cut in possible_cuts(self.builder):
            pause()
            times = use.times_used(cut.kind, cut.name, cut.source)
            if cut.kind in ("hook", "instructions"):
                times = None
            is_too_early = times == 0 and use.is_too_early(self._files_of(cut))
            found.append(PlanRow(cut, self.saving([cut]), times, is_too_early))
        return sorted(
            found,
            key=lambda row: (
                row.saving.tokens is None,
                -(row.saving.tokens or 0),
                -row.saving.refilled,
            ),
        )

    def _files_of(self, cut: Cut) -> list[str]:
        """The files that declare what the cut removes."""
        if cut.kind != "plugin":
            return [cut.source] if cut.source else []
        servers = (spec.file for spec in self.builder.prediction.servers)
        return [
            *(entry.file for entry in self.builder.context.entries if cut.covers(entry)),
            *(file for file in servers if is_within(file, cut.source or "")),
        ]

    def _edited(self, cuts: Sequence[Cut]) -> HostEnvironment:
        deleted = defaultdict[str, set[int]](set)
        for cut in cuts:
            if cut.source and cut.lines:
                deleted[cut.source].update(cut.lines)
        replaced = {
            file: "".join(
                x for n, x in enumerate(split_lines(self._host_env.text(file))) if n not in lines
            ).encode()
            for file, lines in deleted.items()
        }
        return self._host_env._replace(added_settings=added_settings(cuts), replaced_files=replaced)

    def saving(self, cuts: Sequence[Cut]) -> Saving:
        """Of all these cuts together, which may be less or more than the sum of each alone."""
        after = self._host.predict(self._edited(cuts))
        saved = self._size - _size_of_files(after, [cut for cut in cuts if not cut.switch])
        saved += sum(size(p.text) for p in self._captured if self._goes(p, cuts))
        refilled = sum(len(e.shown or "") > self._cut_short.get(e.file, inf) for e in after.entries)
        amount, context = max(tokens(saved, self.builder.context.model), 0), self.builder.context
        is_partial = context.evidence is Evidence.PREDICTED and any(map(self._runs_a_program, cuts))
        is_unknown = is_partial and all(cut.kind in ("server", "hook") for cut in cuts)
        lost = self._files_only_in(self._before, after, cuts)
        gained = self._files_only_in(after, self._before, cuts)
        return Saving(None if is_unknown else amount, refilled, is_partial, lost, gained)

    def _files_only_in(
        self, one: Prediction, other: Prediction, cuts: Sequence[Cut]
    ) -> tuple[str, ...]:
        """The instruction files that only `one` sends, apart from those that the cuts edit."""
        known = {None, *(part.source for part in other.instructions), *(c.source for c in cuts)}
        files = (part.source or "" for part in one.instructions if part.source not in known)
        return tuple(map(self._host_env.shown, files))

    def _goes(self, part: Part, cuts: Sequence[Cut]) -> bool:
        """A plugin's hook is known by its file."""
        is_hook = part.kind is PartKind.HOOK
        return any(
            cut.covers(part)
            or (is_hook and cut.kind == "plugin" and is_within(part.source or "", cut.source or ""))
            for cut in cuts
        )

    def _runs_a_program(self, cut: Cut) -> bool:
        prediction = self.builder.prediction
        files = (
            *(s.file for s in prediction.servers if not s.off),
            *(p.file for p in prediction.programs),
        )
        has_programs = cut.kind == "plugin" and any(is_within(f, cut.source or "") for f in files)
        return has_programs or cut.kind in ("server", "hook")

    def context_without(self, cuts: Sequence[Cut]) -> Context:
        """The prompt as it would be. What comes from files is predicted, even beside a capture."""
        after, context = self._host.predict(self._edited(cuts)), self.builder.context
        now = {
            (entry.kind, entry.file): entry for entry in after.entries if entry.kind in _FROM_FILES
        }
        entries = [now.get((entry.kind, entry.file), entry) for entry in context.entries]
        entries = [e.left_out(_MARKED) if any(c.covers(e) for c in cuts) else e for e in entries]
        listed = (Part(e.kind, e.name, e.file, e.listed, e.owner) for e in entries if e.listed)
        kept = (part for part in self._captured if not self._goes(part, cuts))
        return context._replace(parts=(*kept, *after.instructions, *listed), entries=tuple(entries))
