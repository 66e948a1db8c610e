"""shelfscope.toml."""

import os
import re
from collections.abc import Callable

from shelfscope.base.findings import Finding, Severity
from shelfscope.catalog import index, namespaces
from shelfscope.catalog.catalog import RANKINGS
from shelfscope.catalog.modes import Mode
from shelfscope.catalog.namespaces import FLAT, NAMESPACED, RULES
from shelfscope.catalog.search.ranking import MOST_HITS
from shelfscope.sources.codes import CODES, code_advice
from shelfscope.sources.file_cache import FileCache
from shelfscope.sources.formats.toml_text import ConfigError, Table, read_toml
from shelfscope.sources.plan import (
    CheckSettings,
    Holds,
    ManifestFile,
    Plan,
    Probe,
    ProbedTurn,
    ReadingRoom,
    ServerSpec,
    Shelf,
    is_within,
    written_path,
)
from shelfscope.sources.price_settings import config_above, price_settings
from shelfscope.sources.redact_settings import redact_patterns
from shelfscope.sources.run_settings import failed_patterns
from shelfscope.sources.scan import glob, is_pattern, scan
from shelfscope.sources.servers.config_rows import ROW_KEYS, server_spec

DEFAULT_WITHIN = 3


def with_config(cache: FileCache, plan: Plan, config: Table) -> Plan:
    """`plan` with all that one shelfscope.toml says. Raises a ConfigError."""
    folder = os.path.dirname(config.file)
    config.only(
        "reading_room",
        "catalog",
        "hosts",
        "shelf",
        "manifest",
        "mcp",
        "mode",
        "probe",
        "check",
        "prices",
        "redact",
        "runs",
    )
    redact_patterns(config.table("redact"))
    failed_patterns(config.table("runs"))
    names = config.strings("reading_room")
    if names is not None:
        room = ReadingRoom(names, config.file, config.line_of("reading_room"))
        plan = plan._replace(reading_room=room)
    plan = _with_catalog(plan, config.table("catalog"))
    if "check" in config.values:
        plan = plan._replace(check=_check_settings(config.table("check"), folder))
    hosts, modes = config.table("hosts"), config.table("mode")
    hosts.only("context_window")
    plan = plan._replace(context_window=hosts.number("context_window", 0) or plan.context_window)
    plan = plan._replace(prices={**plan.prices, **price_settings(config.table("prices"))})
    for row in config.rows("manifest"):
        plan = _with_manifests(cache, plan, row, folder)
    probes = [_probe(row) for row in config.rows("probe")]
    return plan.adding(
        shelves=[_shelf(row, folder) for row in config.rows("shelf")],
        declared_servers=[_server(row, folder) for row in config.rows("mcp")],
        declared_modes=[_mode(n, modes.table(n), plan.modes.get(n)) for n in modes.values],
        probes=[probe for probe in probes if not probe.turn],
        turn_probes=[probe for probe in probes if probe.turn],
    )


def check_settings_above(folder: str, warn: Callable[[str], None]) -> CheckSettings:
    """Those of the nearest shelfscope.toml, in `folder` or above it in its repository."""
    file = config_above(folder)
    if file is None:
        return CheckSettings()
    try:
        config = read_toml(file)
    except ConfigError as error:
        # It was not asked about, so it does not fail the check.
        warn(f"Any [check] settings are skipped: {error.subject}. {error.recovery}")
        return CheckSettings()
    return _check_settings(config.table("check"), os.path.dirname(file))


def _check_settings(table: Table, folder: str) -> CheckSettings:
    table.only("exclude", "ignore", "severity")
    levels = table.table("severity")
    chosen = {code: levels.choice(code, (*map(str, Severity), "off"), "") for code in levels.values}
    ignored = table.strings("ignore") or ()
    for holder, key, code in [
        *((table, "ignore", c) for c in ignored),
        *((levels, c, c) for c in chosen),
    ]:
        if code not in CODES:
            raise holder.error(key, f"no finding has the code {code!r}", code_advice(code))
    ignored += tuple(code for code, level in chosen.items() if level == "off")
    severities = tuple((code, Severity(level)) for code, level in chosen.items() if level != "off")
    return CheckSettings(folder, table.strings("exclude") or (), ignored, severities)


def under_rules(plan: Plan, rules: str) -> Plan:
    """`plan` with the index and the ranking of that version of sprawling."""
    settings = plan.settings._replace(rules=rules, index_header=index.INDEX_HEADER)
    if rules == NAMESPACED:
        settings = settings._replace(index_header=namespaces.INDEX_HEADER, ranking="keywords")
    return plan._replace(settings=settings)


def _shelf(row: Table, folder: str) -> Shelf:
    row.only("path", "carried")
    path = os.path.normpath(os.path.join(folder, written_path(row.string("path"))))
    carried = bool(row.get("carried", bool)) or not is_within(path, folder)
    return Shelf(path, Holds.PACKAGES_AND_FILES, carried, (row.file, row.line))


def _server(row: Table, folder: str) -> ServerSpec:
    row.only(*ROW_KEYS)
    return server_spec(row, row.string("label"), folder)


def _probe(row: Table) -> Probe:
    row.only("ask", "turn", "expect", "within", "never", "says")
    turn = _probed_turn(row) if "turn" in row.values else None
    within = row.number("within", DEFAULT_WITHIN)
    if within > MOST_HITS:
        message = f"`within` is over {MOST_HITS}, the most that `describe` lists"
        raise row.error("within", message, f"Make it {MOST_HITS} or less.")
    never, says = row.strings("never") or (), _says(row)
    if not (never or says or "expect" in row.values):
        message = "`expect` is missing in [[probe]], which has no `never` or `says` either"
        raise row.error("", message, 'Write `expect = "…"`, `never = ["…"]` or `says = "…"`.')
    expect = row.string("expect", "" if never or says else None)
    ask = "" if turn else row.string("ask")
    return Probe(ask, expect, within, row.file, row.line, never, says, turn)


def _probed_turn(row: Table) -> ProbedTurn:
    if "ask" in row.values:
        fix = "Keep one of them, or make two probes."
        raise row.error("turn", "a probe has both `ask` and `turn`", fix)
    if "within" in row.values:
        message = "`within` is a rank in a search, and a probe with a `turn` runs no search"
        raise row.error("within", message, "Remove it.")
    written = row.string("turn").strip()
    found = re.fullmatch(r"(.+)@([0-9]{1,9})", written)
    if not found:
        fix = 'Name a file and a turn, counted from 0, as in `turn = "probes/refund.jsonl@2"`.'
        raise row.error("turn", "`turn` is not of the form FILE@N", fix)
    file = os.path.normpath(os.path.join(os.path.dirname(row.file), written_path(found[1])))
    return ProbedTurn(written, file, int(found[2]), row.line_of("turn"))


def _says(row: Table) -> re.Pattern[str] | None:
    if "says" not in row.values:
        return None
    try:
        return re.compile(row.string("says"), re.MULTILINE)
    except (re.error, OverflowError) as error:
        fix = "Correct it. To match a sign such as ( itself, write '\\(' in single quotes."
        raise row.error("says", f"`says` is not a regular expression: {error}", fix) from None


def _line(table: Table, key: str, default: str | None) -> str:
    """A text that takes one line of the Resident segment."""
    text = table.string(key, default).strip("\n")
    if "\n" in text:
        raise table.error(key, f"`{key}` has several lines", "Write it on one line.")
    return text


def _with_catalog(plan: Plan, table: Table) -> Plan:
    table.only(
        "ceiling",
        "hint_bytes",
        "ranking",
        "disclosure",
        "header",
        "index_header",
        "dev",
        "rules",
        "model",
    )
    dev = table.table("dev")
    dev.only("disclosure", "text")
    if "rules" in table.values:
        plan = under_rules(plan, table.choice("rules", RULES, FLAT))
    if "model" in table.values:
        model = os.path.join(os.path.dirname(table.file), written_path(table.string("model")))
        plan = plan._replace(settings=plan.settings._replace(model=model))
    old = plan.settings
    new = old._replace(
        hint_bytes=table.number("hint_bytes", old.hint_bytes),
        ranking=table.choice("ranking", RANKINGS, old.ranking),
        header=table.string("header", old.header).rstrip("\n"),
        index_header=table.string("index_header", old.index_header).rstrip("\n"),
        dev_disclosure=_line(dev, "disclosure", old.dev_disclosure),
        dev_text=dev.string("text", old.dev_text),
    )
    new = new._replace(ceiling=table.number("ceiling", old.ceiling, new.least_ceiling))
    choices = ("front-matter", "first-line")
    disclosure = table.choice("disclosure", choices, choices[plan.by_first_line])
    return plan._replace(
        settings=new,
        by_first_line=disclosure == "first-line",
        ranking_at=(table.file, table.line_of("ranking")),
    )


def _mode(name: str, table: Table, built_in: Mode | None) -> Mode:
    table.only("disclosure", "text", "core")
    if not name.strip() or not name.isprintable():
        raise table.error("", "a mode's name is blank or holds a control character", "Rename it.")
    base = built_in or Mode(name, f"The {name} mode.", "", ("call", "describe", "read"))
    disclosure, core = _line(table, "disclosure", base.disclosure), table.strings("core")
    text = table.string("text", base.text or disclosure)
    return Mode(name, disclosure, text, base.core if core is None else core)


def _with_manifests(cache: FileCache, plan: Plan, row: Table, folder: str) -> Plan:
    row.only("path", "label")
    pattern, label = written_path(row.string("path")), row.string("label", "") or None
    if os.path.isabs(pattern):
        folder, pattern = os.path.split(pattern)
        while is_pattern(folder) and not os.path.isdir(folder):
            folder, step = os.path.split(folder)
            pattern = f"{step}/{pattern}"
    found, roots = [], []
    for path in glob(cache, folder, pattern):
        if cache.listing(path):
            found += [ManifestFile(f, label, False) for f, _ in sorted(cache.walk(scan, path).data)]
            roots.append(path)
        else:
            found.append(ManifestFile(path, label, not is_pattern(pattern)))
            roots.append(os.path.dirname(path))
    if not found:
        written = row.string("path")
        message = f"no file matches the manifest path {written!r}"
        fix = f"Correct `path`; it is relative to the folder of {os.path.basename(row.file)}."
        place = row.file, row.line
        missing = Finding(
            Severity.ERROR, "missing-manifest", *place, message, fix, subject=(written,)
        )
        plan = plan.adding(findings=[missing])
    return plan.adding(manifests=found, roots=roots)
