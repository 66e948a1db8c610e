"""A sprawling city, as it lies on disk."""

import os
from dataclasses import replace

from shelfscope.core.errors import E_CONFIG, AxError, nearest
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.findings import Finding, from_os
from shelfscope.sources.plan import Plan, ReadingRoom, Shelf, written_path
from shelfscope.sources.scan import scan
from shelfscope.sources.serverlist import add_server, server_spec
from shelfscope.sources.tomltext import Table, read_toml

MARK = ".sprawling"


def _table(cache: FileCache, folder: str, name: str) -> Table:
    file = os.path.join(folder, MARK, name)
    exists = cache.holds(os.path.dirname(file), name)
    return cache.read(read_toml, file) if exists else Table({}, file, "")


def apply_city(cache: FileCache, plan: Plan, city: str, wanted: str | None) -> None:
    listing = cache.listing(city)
    folders = {from_os(n): n for n in (listing.folders if listing else ()) if n[0] != "."}
    if wanted is not None and wanted not in folders:
        recovery = f"Its buildings are: {', '.join(folders) or 'none'}."
        subject = f"the city has no building {wanted!r}"
        raise AxError(E_CONFIG, "open the workspace", subject, recovery, nearest(wanted, folders))
    plan.buildings = tuple(folders)
    plan.building = wanted or next(iter(folders), None)
    plan.settings = replace(plan.settings, ranking="keywords")
    plan.by_first_line = True
    plan.run_files += cache.walk(scan, os.path.join(city, MARK, "ledger")).runs

    config = _table(cache, city, "CONFIG.toml")
    skills = config.table("skills")
    for written in skills.strings("shelves") or ():
        path, declared = written_path(written), (config.file, skills.line_of("shelves"))
        if os.path.isabs(path):
            plan.shelves.append(Shelf(os.path.normpath(path), "packages", True, declared))
        else:
            message = f"the shelf {written!r} is a relative path, which the runtime does not take"
            fix = "Write it as an absolute path, or from `~/`."
            plan.findings.append(Finding("error", "missing-shelf", *declared, message, fix))
    plan.shelves.append(Shelf(os.path.join(city, MARK, "library"), "packages and files"))

    rows, room = config.rows("mcp"), ReadingRoom((), os.path.join(city, MARK), 1)
    if plan.building is not None:
        home = os.path.join(city, folders[plan.building])
        plan.shelves.append(Shelf(os.path.join(home, MARK, "skills"), "packages and files"))
        rows = _table(cache, home, "CONFIG.toml").rows("mcp") or rows
        rules = _table(cache, home, "RULES.toml")
        names = rules.strings("reading_room") or ()
        room = ReadingRoom(names, rules.file, rules.line_of("reading_room"))
    plan.reading_room = room
    for row in rows:
        add_server(plan, server_spec(row, row.string("label"), city))

    message = "the runtime's own tools are compiled into it, so this index lacks them"
    fix = "To count them, give a manifest of them as a second PATH."
    plan.findings.append(Finding("note", "city-tools", os.path.join(city, MARK), 1, message, fix))
    if not room.names:
        message = "the reading room is absent or empty, so no skill is admitted"
        fix = 'Write `reading_room = ["<skill>"]` in the building\'s .sprawling/RULES.toml.'
        plan.findings.append(Finding("note", "empty-reading-room", *room[1:], message, fix))
