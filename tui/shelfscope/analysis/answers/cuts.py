"""The things that can be switched off in a host's prompt, and how each is done."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import tomli_w

from shelfscope.analysis.answers.recent_use import plugin_of
from shelfscope.analysis.builders.host import HostBuilder
from shelfscope.base.jsontext import Record
from shelfscope.base.text import clip, split_lines
from shelfscope.hosts import registry
from shelfscope.hosts.decoding import without_mark
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.hosts.protocol import Switch
from shelfscope.prompts.context import Part
from shelfscope.sources.entries import Entry, PartKind, Status
from shelfscope.sources.formats.settings_file import with_added

_LISTED = {PartKind.SKILL: "skill", PartKind.COMMAND: "skill", PartKind.AGENT: "agent"}
# Hooks on other events add nothing to the first request.
_PRINTING_HOOKS = ("SessionStart hook", "UserPromptSubmit hook", "BeforeAgent hook")


class Cut(NamedTuple):
    """It is done by a `switch`, or else by hand, as `by_hand` says.

    `lines` are those of an instruction file's section, counting from 0.
    """

    kind: str
    name: str
    source: str | None
    switch: Switch | None = None
    by_hand: str = ""
    lines: range = range(0)

    @property
    def key(self) -> tuple[str, str, str | None]:
        return self.kind, self.name, self.source

    def covers(self, item: Part | Entry) -> bool:
        """Whether the part or the entry goes when this is switched off."""
        source = item.source if isinstance(item, Part) else item.file
        if self.kind == "plugin":
            return plugin_of(item.owner) == self.name
        if self.kind == "server":
            return item.owner == f"server {self.name}"
        if self.kind == "hook":
            is_named = item.name in (self.name, self.name.removesuffix(" hook"))
            return item.kind is PartKind.HOOK and is_named and source in (self.source, None)
        kind = _LISTED.get(item.kind, item.kind)
        return self.kind != "instructions" and (kind, item.name, source) == self.key


def instructions_for(cuts: Sequence[Cut], host_env: HostEnvironment) -> list[str]:
    """The commands and edits that make these cuts. The settings for one file are given together."""
    by_file = added_settings([cut for cut in cuts if cut.switch and not cut.switch.command])
    steps = [f"Add to {host_env.shown(f)}: {_written(f, added)}" for f, added in by_file.items()]
    # A later section goes first, so that the line numbers of the earlier ones still hold.
    for cut in sorted(cuts, key=lambda cut: -cut.lines.start):
        steps += filter(None, [cut.switch.command if cut.switch else cut.by_hand])
    return steps


def added_settings(cuts: Sequence[Cut]) -> dict[str, Record]:
    """What the cuts add to each settings file."""
    by_file: dict[str, Record] = {}
    for switch in (cut.switch for cut in cuts if cut.switch):
        by_file[switch.file] = with_added(by_file.get(switch.file), switch.settings)
    return by_file


def _written(file: str, settings: Record) -> str:
    if not file.endswith(".toml"):
        return json.dumps(settings, ensure_ascii=False)
    # An array of tables can be added to a file that has one already, and an inline array cannot.
    rules = settings.get("skills", {}).get("config", ())
    others = tomli_w.dumps({key: value for key, value in settings.items() if key != "skills"})
    return (
        "\n" + "".join([others, *(f"[[skills.config]]\n{tomli_w.dumps(r)}" for r in rules)]).strip()
    )


def _sections(text: str) -> Iterator[tuple[str, range]]:
    """Each heading of the top two levels, with its lines. Front matter belongs to none."""
    from markdown_it import MarkdownIt

    lines = split_lines(text)
    front_matter = re.match(r"---[ \t]*\r?\n(?s:.*?)\n---[ \t]*\r?\n", text)
    first = front_matter[0].count("\n") if front_matter else 0
    # The parser would take a lone carriage return for the end of a line, and so count differently.
    body = re.sub(r"\r(?!\n)", " ", "".join(lines[first:]))
    tokens = MarkdownIt("commonmark").disable("inline").parse(body)
    # By a section's first line: its title, and the first line after its heading.
    starts = {first: ("", first)}
    for token, content in pairwise(tokens):
        if token.type == "heading_open" and token.tag in ("h1", "h2") and token.level == 0:
            start, end = token.map or (0, 0)
            starts[first + start] = " ".join(content.content.split()), first + end
    for start, end in pairwise([*starts, len(lines)]):
        title, after_heading = starts[start]
        if any(line.strip() for line in lines[after_heading:end]):
            yield title, range(start, end)


def _of_instructions(builder: HostBuilder) -> Iterator[Cut]:
    host_env = builder.host_env
    for file in dict.fromkeys(part.source for part in builder.prediction.instructions):
        # Instructions that are a value in a settings file have no sections.
        if file and not file.endswith((".toml", ".json", ".jsonc")):
            names = set[str]()
            for title, lines in _sections(without_mark(host_env.text(file))):
                name = host_env.shown(file) + (f": {clip(title, 60)}" if title else "")
                if name in names:
                    name += f" (line {lines.start + 1})"
                names.add(name)
                which = (
                    f"lines {lines.start + 1} to {lines.stop}"
                    if lines[1:]
                    else f"line {lines.stop}"
                )
                how = f"Delete {which} of {host_env.shown(file)}"
                yield Cut("instructions", name, file, by_hand=how, lines=lines)


def possible_cuts(builder: HostBuilder) -> list[Cut]:
    """What is in a plugin goes with the plugin. Only a capture shows the host's own tools."""
    host, host_env, context = registry.host(builder.name), builder.host_env, builder.context
    entries = [entry for entry in context.entries if entry.status is not Status.LEFT_OUT]
    servers = [spec for spec in builder.prediction.servers if not spec.off]
    owned = [
        *((e.owner, e.file) for e in entries),
        *((f"server {s.label}", s.file) for s in servers),
    ]
    plugins = {plugin_of(owner): file for owner, file in reversed(owned) if plugin_of(owner)}
    cuts = {}
    for name, file in plugins.items():
        if switch := host.switch(host_env, "plugin", name, file):
            cuts["plugin", name, ""] = Cut("plugin", name, plugin_folder(file), switch)
    switched = {name for _, name, _ in cuts}
    # An agent cannot work without these, however seldom the recent runs called them.
    needed_tools = (*host.reading_tools, *host.shell_tools)
    named = [
        *((_LISTED[e.kind], e.name, e.file, e.owner) for e in entries if e.kind in _LISTED),
        *(("server", s.label, s.file, f"server {s.label}") for s in servers),
        *(
            (_LISTED.get(part.kind, "tool"), part.name, "", "")
            for part in context.parts
            if part.kind in (*_LISTED, PartKind.TOOL)
            and not (part.source or part.owner)
            and part.name not in needed_tools
        ),
    ]
    for kind, name, file, owner in named:
        if plugin_of(owner) not in switched:
            # A setting cannot name a skill of a plugin that was not installed in the usual way.
            switch = None if plugin_of(owner) else host.switch(host_env, kind, name, file)
            by_hand = f"Remove {name} from {host_env.shown(file)}" if kind == "server" else ""
            if switch or file:
                by_hand = "" if switch else by_hand or f"Delete {host_env.shown(file)}"
                cuts[kind, name, file] = Cut(kind, name, file or None, switch, by_hand)
    folders = tuple(cut.source or "\0" for cut in cuts.values() if cut.kind == "plugin")
    for hook in entries:
        if hook.name in _PRINTING_HOOKS and not hook.file.startswith(folders):
            event, where = (
                hook.name.removesuffix(" hook"),
                f"{host_env.shown(hook.file)}:{hook.line}",
            )
            how = f"Remove `hooks.{event}` at {where}"
            cuts["hook", hook.name, hook.file] = Cut("hook", hook.name, hook.file, by_hand=how)
    return [*cuts.values(), *_of_instructions(builder)]


def plugin_folder(file: str) -> str:
    """The folder of the plugin that holds this file."""
    return re.sub(
        r"(.*)[/\\]((skills|commands|agents)[/\\].*|\.mcp\.json|\.\w+-plugin.*)", r"\1", file
    )
