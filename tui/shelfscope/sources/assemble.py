"""A Workspace to a Snapshot, under a mode and a ceiling."""

from collections.abc import Iterator, Mapping
from types import MappingProxyType

from shelfscope.base.errors import E_CONFIG, AxError, nearest
from shelfscope.base.findings import Finding, Severity, in_order
from shelfscope.catalog.catalog import RANKINGS, CatalogView, Settings
from shelfscope.catalog.index import Standing, hint
from shelfscope.catalog.search import model_files
from shelfscope.sources.admission import Admission
from shelfscope.sources.entries import Cause, Entry, PartKind, Status
from shelfscope.sources.plan import Plan
from shelfscope.sources.skills.doc import SkillDoc
from shelfscope.sources.snapshot import Options, ServerListing, Snapshot
from shelfscope.sources.tools.definitions import ToolDoc
from shelfscope.sources.workspace import Workspace

_MAKE_ROOM = "Shorten an earlier description, or raise the size limit: `ceiling` under [catalog]."
_HINTED = Cause(
    "its line holds only the start of its first sentence",
    "Put what matters first, or raise `hint_bytes` under [catalog].",
)
_BARE = Cause("its name fits in the size limit, but its hint does not", _MAKE_ROOM)
_OVERFLOW = Cause("the size limit is reached, so only `describe` finds it", _MAKE_ROOM)
_IN_A_NAMESPACE = Cause("its namespace has one line of the index, and `tool` finds it")


def assemble(
    workspace: Workspace, options: Options, live: Mapping[str, ServerListing] | None = None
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
        if options.ceiling < (least := settings.least_ceiling):
            subject = f"{options.ceiling} bytes would not hold the index's header and its count"
            raise AxError(E_CONFIG, "set the size limit", subject, f"Make it {least} or more.")
        settings = settings._replace(ceiling=options.ceiling)

    settings, missing_model = _with_ranking(
        settings._replace(ranking=options.ranking or settings.ranking), plan
    )
    admission = Admission(workspace, settings, live)
    mode = admission.with_exposures(plan.modes[options.mode])
    view = CatalogView.holding(settings, admission.admitted(), mode)
    entries = (
        *_admitted(PartKind.TOOL, admission.tools, view),
        *_admitted(PartKind.SKILL, admission.skills, view),
        *sorted(admission.others, key=lambda e: (e.kind != "tool", e.name, e.file, e.line)),
    )
    findings = in_order([*admission.findings, *missing_model])
    in_all = sum(doc.size for docs in (admission.tools, admission.skills) for doc in docs.values())
    return Snapshot(view, entries, findings, mode, options, workspace, live, in_all)


def _admitted(
    kind: PartKind, docs: Mapping[str, ToolDoc | SkillDoc], view: CatalogView
) -> Iterator[Entry]:
    """`docs` are the admitted entries of one kind, in name order."""
    slots = {slot.entry.name: slot for slot in view.index.slots if slot.entry.kind == kind}
    is_tool = kind is PartKind.TOOL
    core = set(view.core_names) if is_tool else set()
    unlisted = _IN_A_NAMESPACE if is_tool and view.namespaces else _OVERFLOW
    for name, doc in docs.items():
        text, slot = doc.disclosure, slots.get(name)
        status, cause, shown, standing = Status.LEFT_OUT, unlisted, None, Standing.OVERFLOW
        if name in core:
            status, cause, shown, standing = Status.WHOLE, Cause(), text, Standing.CORE
        elif slot and slot.standing is Standing.BARE:
            status, cause, standing = Status.NAME_ONLY, _BARE, Standing.BARE
        elif slot:
            shown, standing = hint(text, view.settings.hint_bytes), Standing.HINTED
            is_whole = not text.strip().removeprefix(shown).strip(". \r\n")
            status, cause = (Status.WHOLE, Cause()) if is_whole else (Status.CUT, _HINTED)
        listed = slot.line if slot else ""
        yield Entry(
            name, kind, doc.file, status, cause, text, shown, listed, standing=standing, doc=doc
        )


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
