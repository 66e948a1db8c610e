"""A skill that is installed in several folders is one skill, as long as its copies are equal."""

from collections import Counter
from collections.abc import Sequence

from shelfscope.hosts.environment import HostEnvironment
from shelfscope.sources.entries import Cause, Entry, PartKind, Status


def without_equal_copies(entries: Sequence[Entry], host_env: HostEnvironment) -> tuple[Entry, ...]:
    """One host's entries, where the copy that the model gets stands for a skill's equal copies."""
    names = Counter(entry.name for entry in entries if entry.kind is PartKind.SKILL)
    kept: dict[object, Entry] = {}
    for n, entry in enumerate(entries):
        if entry.kind is not PartKind.SKILL or names[entry.name] == 1:
            kept[n] = entry
            continue
        key = entry.name, host_env.data(entry.file)
        if key not in kept:
            kept[key] = entry
            continue
        listed = max(kept[key], entry, key=lambda e: (bool(e.listed), e.admitted))
        if listed.status is Status.AT_RISK and listed.cause.code == "host-hides":
            # The host picks a copy by chance, which makes no difference if all are equal.
            texts = {host_env.data(e.file) for e in entries if e.label == entry.label}
            if len(texts) == 1:
                listed = listed._replace(status=Status.WHOLE, cause=Cause())
        kept[key] = listed
    return tuple(kept.values())
