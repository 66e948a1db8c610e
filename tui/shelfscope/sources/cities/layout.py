"""A sprawling city, as it lies on disk."""

import os
from collections.abc import Iterator

from shelfscope.base.errors import E_CONFIG, AxError, nearest
from shelfscope.base.findings import Finding, Severity, from_os
from shelfscope.sources.cities.rules import with_its_rules
from shelfscope.sources.file_cache import FileCache, Listing
from shelfscope.sources.file_names import CITY_MARK
from shelfscope.sources.formats.toml_text import Table, read_toml
from shelfscope.sources.plan import Holds, Plan, ReadingRoom, Shelf, written_path
from shelfscope.sources.scan import scan
from shelfscope.sources.servers.config_rows import server_spec


def _table(cache: FileCache, folder: str, name: str) -> Table:
    file = os.path.join(folder, CITY_MARK, name)
    if cache.holds(os.path.dirname(file), name):
        return cache.read(read_toml, file)
    return Table({}, file, "")


def with_city_or_building(cache: FileCache, plan: Plan, folder: str, building: str | None) -> Plan:
    """`folder` holds the mark of a city."""
    city, name = os.path.split(folder)
    # A building has the mark too, but only a building has rules.
    has_rules = cache.holds(os.path.join(folder, CITY_MARK), "RULES.toml")
    if not (has_rules and cache.holds(city, CITY_MARK)):
        return _with_city(cache, plan, folder, building)
    if plan.root == folder:
        plan = plan._replace(root=city)
    return _with_city(cache, plan, city, building or name).adding(roots=[city])


def _with_city(cache: FileCache, plan: Plan, city: str, wanted: str | None) -> Plan:
    """`plan` with the city's shelves, servers and runs, as its building `wanted` sees them."""
    listing = cache.listing(city) or Listing((0, 0))
    folders = {from_os(name): name for name in listing.folders if name[0] != "."}
    if wanted is not None and wanted not in folders:
        recovery = f"Its buildings are: {', '.join(folders) or 'none'}."
        subject = f"the city has no building {wanted!r}"
        raise AxError(E_CONFIG, "open the workspace", subject, recovery, nearest(wanted, folders))
    building, mark = wanted or next(iter(folders), None), os.path.join(city, CITY_MARK)

    config = _table(cache, city, "CONFIG.toml")
    plan = _with_carried_shelves(plan, config.table("skills"))
    shelves = [Shelf(os.path.join(mark, "library"), Holds.PACKAGES_AND_FILES)]
    rows, room, tables = config.rows("mcp"), ReadingRoom((), mark, 1), [config]
    if building is not None:
        home = os.path.join(city, folders[building])
        shelves.append(Shelf(os.path.join(home, CITY_MARK, "skills"), Holds.PACKAGES_AND_FILES))
        rows = _table(cache, home, "CONFIG.toml").rows("mcp") or rows
        rules = _table(cache, home, "RULES.toml")
        tables = [_table(cache, home, "CONFIG.toml"), config, rules]
        names = rules.strings("reading_room") or ()
        room = ReadingRoom(names, rules.file, rules.line_of("reading_room"))

    ledger = cache.walk(scan, os.path.join(mark, "ledger")).runs
    paths = [shelf.path for shelf in (*plan.shelves, *shelves)]
    plan = with_its_rules(cache, plan, tables, ledger, paths).adding(
        shelves=shelves,
        declared_servers=[server_spec(row, row.string("label"), city) for row in rows],
        run_files=ledger,
        findings=_notes(mark, room),
    )
    return plan._replace(
        buildings=tuple(folders),
        building=building,
        settings=plan.settings._replace(ranking="keywords"),
        by_first_line=True,
        reading_room=room,
    )


def _with_carried_shelves(plan: Plan, skills: Table) -> Plan:
    for written in skills.strings("shelves") or ():
        path, declared = written_path(written), (skills.file, skills.line_of("shelves"))
        if os.path.isabs(path):
            shelf = Shelf(os.path.normpath(path), Holds.PACKAGES, True, declared)
            plan = plan.adding(shelves=[shelf])
        else:
            message = f"the shelf {written!r} is a relative path, which the runtime does not take"
            fix = "Write it as an absolute path, or from `~/`."
            finding = Finding(
                Severity.ERROR, "missing-shelf", *declared, message, fix, subject=(written,)
            )
            plan = plan.adding(findings=[finding])
    return plan


def _notes(mark: str, room: ReadingRoom) -> Iterator[Finding]:
    message = "the runtime's own tools are compiled into it, so this index lacks them"
    fix = "To count them, give a manifest of them as a second PATH."
    yield Finding(Severity.NOTE, "city-tools", mark, 1, message, fix)
    if not room.names:
        message = "`reading_room` is absent or empty, so no skill is allowed"
        fix = 'Write `reading_room = ["<skill>"]` in the building\'s .sprawling/RULES.toml.'
        yield Finding(Severity.NOTE, "empty-reading-room", room.file, room.line, message, fix)
