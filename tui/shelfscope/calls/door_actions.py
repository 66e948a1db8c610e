"""Runs the doors, which are the Catalog's built-in tools: `describe`, `tool` and `read`."""

import os
from typing import Any

from shelfscope.base.encoding import decode
from shelfscope.base.errors import E_GATE_DENIED, AxError, invalid, nearest
from shelfscope.base.files import MANIFEST_LIMIT, read_bytes
from shelfscope.base.findings import Unreadable
from shelfscope.base.text import size, split_lines
from shelfscope.calls.attempt import Attempt
from shelfscope.catalog.catalog import CatalogView
from shelfscope.catalog.keys import IdemGuard
from shelfscope.catalog.values import Said, SkillAt
from shelfscope.sources.plan import is_within
from shelfscope.sources.snapshot import Snapshot

MAX_LINES = 512
MAX_BYTES = 64 * 1024


def run_door(guard: IdemGuard, attempt: Attempt, snapshot: Snapshot) -> object:
    """Run `describe`, `tool` or `read`, and return its answer."""
    call = attempt.allowed_by(guard)
    if call.name == "tool":
        return _run_tool_door(snapshot.view, call.args)
    # A manifest may have replaced the door's schema, so nothing about the arguments is assumed.
    key = "name" if call.name == "describe" else "path"
    asked = call.args.get(key)
    if not isinstance(asked, str):
        raise invalid(f"call {call.name}", f"`{key}` is not a string", f'Send {{"{key}": "…"}}.')
    if call.name == "describe":
        return snapshot.view.describe(asked)
    offset, limit = call.args.get("offset", 0), call.args.get("limit", MAX_LINES)
    if not all(isinstance(n, int | float) for n in (offset, limit)) or offset < 0 or limit < 1:
        raise invalid("read", "`offset` or `limit` is out of range", "Send an offset from 0.")
    return _page(asked, _read_text(snapshot, asked), int(offset), min(int(limit), MAX_LINES))


def _run_tool_door(catalog: CatalogView, args: dict[str, Any]) -> str:
    assert catalog.namespaces
    op, wanted = args.get("op"), args.get("namespace")
    if op == "list":
        groups = catalog.namespaces.grouped(catalog.listed)
        if wanted is None:
            return "".join(f"- {name} ({len(group)})\n" for name, group in sorted(groups.items()))
        if str(wanted) not in groups:
            raise invalid(
                "list",
                f"no namespace is named {wanted!r}",
                "Leave `namespace` out, to list the namespaces.",
                nearest(str(wanted), groups),
            )
        return catalog.namespaces.listing(groups[str(wanted)], catalog.settings.hint_bytes)
    key = "query" if op == "find" else "name"
    if op not in ("find", "detail") or not isinstance(args.get(key), str):
        raise invalid(
            "call tool", f"the op {op!r} needs `{key}`", f'Send {{"{key}": "…"}} with it.'
        )
    return catalog.search(args[key]).text if op == "find" else catalog.describe(args[key])


def _read_text(snapshot: Snapshot, path: str) -> str:
    catalog = snapshot.view
    name, *inside = segments = path.split("/")
    said = catalog.expand(path)
    if isinstance(said, Said):
        return said.text
    if any(segment in ("", ".", "..") or "\0" in segment for segment in segments):
        recovery = "Give a skill's name, or `<skill>/<file>` with no empty, `.` or `..` part."
        raise invalid("read", f"{path!r} is not a plain path", recovery)
    if catalog.expand(name) is None:
        name = name.removeprefix("skill ")
    found = catalog.expand(name)
    if found is None:
        skills = (entry.name for entry in catalog.listed if entry.kind == "skill")
        recovery = "Use `describe` with a few words to find the skill's name."
        raise invalid("read", f"no skill is named {name!r}", recovery, nearest(name, skills))
    if inside and not (isinstance(found, SkillAt) and found.package):
        raise invalid("read", f"{name!r} is not a kept package", f"Read {name!r} itself.")
    if isinstance(found, Said):
        return found.text
    file = snapshot.admitted["skill", name].file
    if inside:
        package = os.path.realpath(os.path.dirname(file))
        file = os.path.realpath(os.path.join(package, *(os.fsdecode(s.encode()) for s in inside)))
        if not is_within(file, package):
            subject = f"{path!r} is a link that leads out of the package"
            raise AxError(E_GATE_DENIED, "read", subject, "Read only the package's own files.")
    try:
        return decode(read_bytes(file, MANIFEST_LIMIT))
    except Unreadable as error:
        recovery = f"Read {name!r} to see which text files it has."
        raise invalid("read", f"{path!r}: {error.message}", recovery) from None


def _page(path: str, text: str, offset: int, limit: int) -> dict[str, Any]:
    lines = split_lines(text)
    kept: list[str] = []
    bytes_left, extra = MAX_BYTES, {}
    for line in lines[offset : offset + limit]:
        if size(line) > bytes_left:
            if not kept:
                # One line alone is over the limit. Truncate it, so that paging can continue.
                kept.append(line.encode()[:bytes_left].decode(errors="ignore"))
                extra["line_cut"] = True
            break
        kept.append(line)
        bytes_left -= size(line)
    page: dict[str, Any] = {"path": path, "text": "".join(kept), "bytes": sum(map(size, kept))}
    following = offset + len(kept)
    if extra or len(kept) < len(lines):
        page["total_lines"] = len(lines)
    if extra or following < len(lines):
        page["next_offset"] = following
    return page | extra
