"""Compares two contexts of one prompt builder."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import zip_longest

from shelfscope.analysis.changes.change import (
    RESIDENT,
    TOOL_DEFS,
    CacheImpact,
    Change,
    Move,
    PinChange,
)
from shelfscope.analysis.changes.entries import EntryChange, reorderings, schema_of
from shelfscope.analysis.changes.places import Place, edited_lines
from shelfscope.analysis.changes.word_diff import Piece, word_diff
from shelfscope.base.findings import shown
from shelfscope.base.jsontext import pretty
from shelfscope.base.text import tokens
from shelfscope.catalog.index import Standing
from shelfscope.hosts import registry
from shelfscope.hosts.environment import HostEnvironment
from shelfscope.prompts.context import Context, Part
from shelfscope.prompts.wire.values import loaded
from shelfscope.sources.entries import PICKED_KINDS, Entry, PartKind

# What differs in a host's own text between any two starts: ids, dates, times and scratch paths.
_VOLATILE = (
    r"\b[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b[0-9a-f]{32,}\b|shelfscope[-_]\w{8}"
    r"|\b\d{4}-\d\d-\d\d([T ][\d:.]+Z?)?|(?<=Today's date)[^\n]*|(?<=cc_version=)[\w.]+"
)
_DORMANT = {Standing.HINTED, Standing.BARE, Standing.OVERFLOW}
# The codes of the causes by which one entry of a host can displace another.
_SHARED_ROOM = {"over-budget", "host-hides"}
# One entry before and after. None means that it is absent.
_Sides = tuple[Entry | None, Entry | None]


def compare(old: Context, new: Context, host_env: HostEnvironment | None = None) -> Change:
    """All that differs for the model. `host_env` reads the new files, to find each edit's line."""
    moves, pins, entries = [], [], []
    places: dict[str, Place] = {}
    knock_on_parts = {RESIDENT, TOOL_DEFS} if new.is_catalog else set()
    edited_parts: set[str] = set()
    for was, now in _differing_entries(old, new):
        entry = now or was
        assert entry
        states = was.state if was else None, now.state if now else None
        if states[0] != states[1]:
            moves.append(Move(entry.name, entry.kind, *states, _is_knock_on(was, now)))
        # A host may have two files for one name, and so for one part: one that hides the other.
        group = knock_on_parts if _is_knock_on(was, now) else edited_parts
        group.add(f"{entry.kind} {entry.name}")
        was, now = (side if side and side.admitted else None for side in (was, now))
        if _definition(was) != _definition(now):
            entries.append(EntryChange(was, now, (new if now else old).folder))
        hashes = was and was.hash, now and now.hash
        if hashes[0] != hashes[1]:
            pins.append(PinChange(entry.name, *hashes))
            places[entry.label] = Place(shown(entry.file, (new if now else old).folder))

    cache, sizes, estimates = None, (old.bytes, new.bytes), _token_counts(old, new)
    if new.is_catalog:
        before, after = _cached_prefix(old), _cached_prefix(new)
        cache, sizes = _cache_impact(before, after), (len(before), len(after))
        estimates = tokens(sizes[0], old.model), tokens(sizes[1], new.model)
    order = tuple(reorderings(old, new))
    parts = _part_diffs(old, new)
    if host_env:
        places |= _places(parts, _files_by_title(old) | _files_by_title(new), host_env)
    return Change(
        tuple(moves),
        parts,
        sizes,
        estimates,
        tuple(pins),
        tuple(entries),
        order,
        cache,
        places,
        frozenset(knock_on_parts - edited_parts),
    )


def _files_by_title(context: Context) -> dict[str, str]:
    """The user's file behind each text of `texts_by_title` that has one."""
    # The Catalog's parts are compared as two whole texts.
    parts = () if context.is_catalog else context.parts
    files = {_title(p, context.folder): p.source for p in parts if p.source and p.is_users_own}
    return files | dict(context.files_of_extras)


def _places(
    parts: Mapping[str, tuple[Piece, ...]], files: Mapping[str, str], host_env: HostEnvironment
) -> dict[str, Place]:
    return {
        title: Place(
            host_env.shown(files[title]), edited_lines(pieces, host_env.text(files[title]))
        )
        for title, pieces in parts.items()
        if title in files
    }


def _token_counts(old: Context, new: Context) -> tuple[int, int]:
    """The tokens of both sides, by one measure. A count is never set against an estimate."""
    if (old.reported_tokens and new.reported_tokens) or not (old.scale or new.scale):
        return old.tokens, new.tokens
    anchor = max(old, new, key=lambda side: (bool(side.reported_tokens), bool(side.scale)))
    tokens_of = anchor.token_counter()
    unseen = anchor.tokens - tokens_of(anchor.parts)
    return max(tokens_of(old.parts) + unseen, 0), max(tokens_of(new.parts) + unseen, 0)


def _by_identity(context: Context) -> dict[tuple[str, ...], Entry]:
    """The Catalog has one entry for each name. A host may list several files under one."""
    if not context.is_catalog:
        # An instruction file's change shows among the parts, and a hook's cannot be compared.
        picked = (entry for entry in context.entries if entry.kind in PICKED_KINDS)
        return {(e.kind, e.name, shown(e.file, context.folder)): e for e in picked}
    # Of several files with one name, the last here stands for it: the admitted one, if any.
    ranked = sorted(context.entries, key=lambda e: e.admitted * 2 or e.state is Standing.UNADMITTED)
    return {(entry.kind, entry.name): entry for entry in ranked}


def _differing_entries(old: Context, new: Context) -> list[_Sides]:
    before, after = _by_identity(old), _by_identity(new)
    keys = [key for key in before | after if before.get(key) != after.get(key)]
    if new.is_catalog:
        keys.sort(key=lambda key: (key[0] != PartKind.TOOL, key[1]))
    return _with_moves_joined([(before.get(key), after.get(key)) for key in keys])


def _with_moves_joined(pairs: list[_Sides]) -> list[_Sides]:
    """An entry that left one file and came in another is one entry, which has moved."""
    by_label = defaultdict[str, list[_Sides]](list)
    for was, now in pairs:
        entry = was or now
        assert entry
        by_label[entry.label].append((was, now))
    joined: list[_Sides] = []
    for group in by_label.values():
        old, new = [was for was, _ in group if was], [now for _, now in group if now]
        joined += [(old[0], new[0])] if len(old) == len(new) == 1 else group
    return joined


def _definition(entry: Entry | None) -> tuple[str, str] | None:
    return entry and (entry.disclosure, schema_of(entry))


def _is_knock_on(was: Entry | None, now: Entry | None) -> bool:
    if not (was and now and _definition(was) == _definition(now)):
        return False
    return {was.state, now.state} <= _DORMANT or bool(
        {was.cause.code, now.cause.code} & _SHARED_ROOM
    )


def _resident(context: Context) -> str:
    return "".join(part.text for part in context.parts if not part.is_definition)


def _tool_list(context: Context) -> str:
    return f"[{','.join(part.text for part in context.parts if part.is_definition)}]"


def _cached_prefix(context: Context) -> bytes:
    """The tools and then the text, which is the order of a provider's prompt cache."""
    return (_tool_list(context) + _resident(context)).encode()


def _cache_impact(before: bytes, after: bytes) -> CacheImpact:
    if before == after:
        return CacheImpact(None, 0)
    first = next(n for n, (was, now) in enumerate(zip_longest(before, after)) if was != now)
    return CacheImpact(first, len(after) - first)


def _title(part: Part, folder: str) -> str:
    if part.kind is PartKind.INSTRUCTIONS:
        return shown(part.source or "", folder)
    if part.kind is PartKind.MESSAGE:
        return "messages"
    return "system prompt" if part.name == "system" else f"{part.kind} {part.name}"


def texts_by_title(context: Context) -> dict[str, str]:
    """A host's texts lose its folder's path. Its own text loses what differs between starts."""
    if context.is_catalog:
        tools = pretty(json.loads(_tool_list(context))) + "\n"
        return {RESIDENT: _resident(context), TOOL_DEFS: tools, **context.extras}
    texts: dict[str, str] = defaultdict(str)
    is_host = context.host in registry.names()
    own = registry.host(context.host).volatile_text if is_host else ""
    volatile = re.compile("|".join(filter(None, (own, _VOLATILE))))
    for part in context.parts:
        text = part.text
        if part.is_definition:
            text = pretty(loaded(text) or text)
        elif part.kind is PartKind.MESSAGE:
            text = f"{part.name}: {text}"
        if is_host and context.folder and part.kind is not PartKind.INSTRUCTIONS:
            text = text.replace(context.folder, ".")
        if is_host and part.source is None and part.kind not in (PartKind.MESSAGE, PartKind.HOOK):
            text = volatile.sub("‹varies›", text)
        texts[_title(part, context.folder)] += f"{text.strip() if is_host else text}\n"
    return {title: text for title, text in texts.items() if text.strip()} | dict(context.extras)


def _part_diffs(old: Context, new: Context) -> dict[str, tuple[Piece, ...]]:
    before, after = texts_by_title(old), texts_by_title(new)
    if not new.is_catalog:
        # A new order loses the prompt cache, though no definition has changed.
        orders = [[p.name for p in side.parts if p.is_definition] for side in (old, new)]
        shared = set(orders[0]).intersection(orders[1])
        for texts, order in zip((before, after), orders, strict=True):
            texts["order of tools"] = "".join(f"{name}\n" for name in order if name in shared)
    return {
        title: word_diff(before.get(title, ""), after.get(title, ""))
        for title in before | after
        if before.get(title) != after.get(title)
    }
