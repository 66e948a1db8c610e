"""The Catalog's prompt as a Context: its tool definitions, then the Resident segment."""

from collections.abc import Iterator

from shelfscope.base.findings import shown
from shelfscope.base.jsontext import compact
from shelfscope.prompts.context import CATALOG, Context, Evidence, Part
from shelfscope.prompts.dialects import in_dialect
from shelfscope.sources.entries import PartKind
from shelfscope.sources.snapshot import BUILT_IN, Snapshot
from shelfscope.sources.tools.definitions import ToolDoc


def catalog_context(snapshot: Snapshot) -> Context:
    """The parts that are not definitions join to give exactly what `render` prints."""
    root = snapshot.plan.root
    tool_lists = {shown(file.path, root): read.tools for file, read in snapshot.workspace.manifests}
    for label, listing in snapshot.live.items():
        if listing.manifest:
            tool_lists[label] = listing.manifest.tools
    return Context(
        CATALOG,
        "The Catalog",
        None,
        Evidence.PREDICTED,
        tuple(part for part in _parts(snapshot) if part.text),
        snapshot.entries,
        folder=root,
        tool_lists=tool_lists,
    )


def _parts(snapshot: Snapshot) -> Iterator[Part]:
    view = snapshot.view
    for tool in view.tool_defs():
        yield _part_of_entry(snapshot, PartKind.TOOL, tool.name, compact(in_dialect(tool)))
    yield Part(PartKind.SYSTEM, "preamble", None, view.preamble())
    yield Part(PartKind.SYSTEM, "index header", None, view.index.header)
    for entry, _, line in view.index.slots:
        yield _part_of_entry(snapshot, PartKind(entry.kind), entry.name, line)
    yield Part(PartKind.SYSTEM, "overflow count", None, view.index.more)


def _part_of_entry(snapshot: Snapshot, kind: PartKind, name: str, text: str) -> Part:
    # A namespace has a line of the index, but is not an entry.
    entry = snapshot.admitted.get((kind, name))
    if entry is None or entry.file == BUILT_IN:
        return Part(kind, name, None, text)
    label = entry.doc.label if isinstance(entry.doc, ToolDoc) else ""
    return Part(kind, name, entry.file, text, f"server {label}" if label else "")
